# shellcheck shell=sh
# shellcheck disable=SC2154 # files-home.sh comes before this.
# Runs a command with a folder for its files, and keeps the container running until they have been collected. The arguments are
# the name of the home, the seconds that the command has, the seconds to wait for a collector, the file of the termination
# message, and the command.
#
# The collector finds our PID in the file "pid", and knows from the file "ended" that the command is over. It sends USR2 to
# start the wait again, and USR1 to end it.
ejob_name=$1 ejob_seconds=$2 ejob_patience=$3 ejob_file=$4
ejob_is_late='' ejob_is_stopped='' ejob_is_released='' ejob_timer=''
shift 4
ejob_refuse() {
  echo "ejob: the command was not run: $1" >"$ejob_file"
  exit 125
}
for ejob_tool in dd mkdir rm sleep stat; do
  command -v "$ejob_tool" >/dev/null || ejob_refuse "files needs $ejob_tool in the image"
done
ejob_settle_home "$ejob_name" ejob_make_home ||
  ejob_refuse "files needs /var/tmp, /tmp or / to be writable, and not a volume. The node's disk may also be full"
export EJOB_FILES="$ejob_home/files"

# A command in the background would ignore INT and QUIT, so it is this guard that runs there. It ends a command that is late.
# When the container is stopped it removes the files, since KILL may follow.
{
  trap 'kill -KILL "$!"; wait; exit' USR1
  trap 'rm -rf "$ejob_home"; exit' TERM
  sleep "$ejob_seconds" &
  wait "$!" || exit
  trap '' TERM
  kill -ALRM $$
  kill -TERM 0
  sleep 10 &
  wait "$!"
  read -r ejob_pid <"$ejob_home/command" && kill -KILL "$ejob_pid"
} </dev/null >/dev/null 2>&1 &
ejob_guard=$!
ejob_wake() { [ -z "$ejob_timer" ] || kill -KILL "$ejob_timer"; }
trap 'ejob_is_late=1' ALRM
trap 'ejob_is_stopped=1' TERM
trap 'ejob_is_released=1; ejob_wake' USR1
trap ejob_wake USR2
echo $$ >"$ejob_home/pid" || ejob_refuse "the node's disk is full"
# The shell's own word on how the command has ended is no part of the answer.
{ (
  read -r ejob_pid _ </proc/self/stat
  echo "$ejob_pid" >"$ejob_home/command"
  # The kubelet evicts a pod that passes its limit. So no file may take over half of it, in blocks of 512 bytes.
  # shellcheck disable=SC3045
  [ -z "${EJOB_STORAGE_LIMIT:-}" ] || { ulimit -f $((EJOB_STORAGE_LIMIT / 1024)) && ulimit -c 0; }
  exec "$@" 2>&3 3>&-
); } 3>&2 2>/dev/null
ejob_code=$?
exec 2>/dev/null

kill -USR1 "$ejob_guard"
wait "$ejob_guard"
# What the command has left running could still change the files. It gets 10 s to finish them.
ejob_has_others() {
  for ejob_stat in /proc/[0-9]*/stat; do
    read -r ejob_line <"$ejob_stat" || continue
    # After the name come the state, the parent and the process group.
    # shellcheck disable=SC2086
    set -- "${ejob_line%% *}" ${ejob_line##*) }
    [ "$4" != $$ ] || [ "$1" = $$ ] || [ "$2" = Z ] || return 0
  done
  return 1
}
trap '' TERM
if ejob_has_others; then
  kill -TERM 0
  [ -s "$ejob_file" ] || echo 'the command left a process running, which was ended, so a file may be unfinished' >"$ejob_file"
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    ejob_has_others || break
    sleep 1
  done
fi
trap 'ejob_is_stopped=1; ejob_wake' TERM
if [ -n "$ejob_is_late" ]; then
  ejob_code=124 ejob_is_stopped=''
  printf %s 'ejob: the command was stopped at its timeout' >"$ejob_file"
fi
true >"$ejob_home/ended" || ejob_is_released=1
while :; do
  sleep "$ejob_patience" &
  ejob_timer=$!
  [ -z "$ejob_is_stopped$ejob_is_released" ] || break
  if wait "$ejob_timer"; then
    printf '\n%s' 'ejob: nobody collected the files, so they were removed' >>"$ejob_file"
    break
  fi
done
ejob_wake
wait
rm -f "$ejob_home/ended"
rm -rf "$ejob_home"
[ -z "$ejob_is_stopped" ] || exit 143
exit "$ejob_code"
