# shellcheck shell=sh
# Stops one exec's command and all that it has started, and exits with 0 once none of it is left. $1 is the exec's ID, and
# $2 the limit that wrapper.sh marks processes with. $3 is "keep" if the exec is still being listened to, and else "end".
id=$1 limit=$2 fate=$3
cd /proc || exit 3
read -r self _ <self/stat
read -r own_root <self/mountinfo
has() {
  while read -r line || [ -n "$line" ]; do
    case $line in *"$2"*) return 0 ;; esac
    line=
  done 2>/dev/null <"$1"
  return 1
}
# A process's name, in brackets, may hold spaces, brackets and newlines.
look_at() {
  stat=
  while read -r line; do stat=$line; done 2>/dev/null <"$1/stat"
  # shellcheck disable=SC2086
  set -- ${stat##*') '}
  parent=$2 session=$4
  [ "${1:-Z}" != Z ]
}
# The shells that are not the command: wrapper.sh with its subshells, and a held shell.
ours=' ' our_session=none
for pid in [0-9]*; do
  if has "$pid/cmdline" "ejob-exec-$id" && look_at "$pid"; then
    ours="$ours$pid "
    [ "$session" != "$pid" ] || our_session=$pid
  elif has "$pid/cmdline" "ejob-held-$id" && look_at "$pid" && has "$parent/cmdline" "ejob-exec-$id"; then
    ours="$ours$pid "
    # prelude.sh says why bash gets another signal.
    if has "$pid/cmdline" --noediting; then kill -VTALRM "$pid"; else kill -INT "$pid"; fi
  fi
done
# With hostPID, other pods' commands can be seen, and they have the same limit.
is_marked() {
  read -r root 2>/dev/null <"$1/mountinfo" && [ "$root" = "$own_root" ] && has "$1/limits" " $limit "
}
find_command() {
  known="$ours$command " command=
  for pid in [0-9]*; do
    case "$ours$self " in *" $pid "*) continue ;; esac
    look_at "$pid" || continue
    case "$known$command " in
      *" $pid "* | *" $parent "*) ;;
      *) [ "$session" = "$our_session" ] || is_marked "$pid" || continue ;;
    esac
    # wrapper.sh's own programs end by themselves.
    case $ours in *" $parent "*) ! has "$pid/limits" " ${limit}0 " || continue ;; esac
    command="$command $pid"
  done
  [ -n "$command" ]
}
# shellcheck disable=SC2086
signal() { kill "-$1" $command 2>/dev/null; }
# A shell whose stream has gone would wait for ever to write. Ours go last, so that they can reap their children.
finish() {
  if [ "$fate" = end ]; then
    for pid in $ours; do [ "$pid" = "$self" ] || kill -KILL "$pid" 2>/dev/null; done
    find_command && signal KILL
  fi
  exit "$1"
}
command=
find_command || finish 0
# All are held still first. A shell that saw its child end before its own signal came would go on to its next command.
signal STOP
signal TERM
signal CONT
ejob_while_within 5 find_command
# More than once: a process can fork between the look and the signal.
for _ in 1 2 3 4 5 6 7 8; do
  find_command || finish 0
  signal KILL
  sleep 0.1 2>/dev/null
done
finish 1
