# shellcheck shell=sh
# Runs around every command. $0 names this run, for stop.sh. $1 is "toolbox" in one, and $2 is how many bytes of input
# the command gets, or "shell". The rest is the command.
ejob_place=$1 ejob_input=$2
shift 2
unset EJOB_TOOLBOX
export EJOB_EXEC="$0"
if [ "$ejob_place" = toolbox ]; then
  # A toolbox that is about to end has renamed itself. One that has not will see this process, and wait for it.
  ejob_open=
  for ejob_path in /proc/[0-9]*; do
    # shellcheck disable=SC3013
    [ "$ejob_path/ns/mnt" -ef /proc/self/ns/mnt ] || continue
    ejob_line=
    read -r ejob_line 2>/dev/null <"$ejob_path/cmdline"
    case $ejob_line in *ejob-toolbox-open) ;; *) continue ;; esac
    kill -USR1 "${ejob_path##*/}" 2>/dev/null && ejob_open=1
  done
  [ -n "$ejob_open" ] || { echo ejob: closing; exit; }
fi
[ "$ejob_input" = shell ] || command -v -- "$1" >/dev/null || { echo "ejob: missing $1"; exit; }
case $ejob_input in 0 | shell) ;; *) command -v head >/dev/null || { echo ejob: missing head; exit; } ;; esac
# Nothing runs until the plugin has answered this, so it is safe to try again until then. The answer is the mark that
# ends the output, which the command cannot know.
echo ejob: ready
read -r ejob_mark || exit
case $ejob_input in
  shell) exec sh -s "$0" ;;
  0) (exec "$@") </dev/null ;;
  *) head -c "$ejob_input" | (exec "$@") ;;
esac
ejob_code=$?
printf '\037%s %d\n' "$ejob_mark" "$ejob_code"
printf '\037%s %d\n' "$ejob_mark" "$ejob_code" >&2
# The runtime drops what it has not yet sent when this process ends, so it waits until the plugin has had it all.
# Input that the command has left unread comes first.
[ "$ejob_input" = 0 ] || head -c "$ejob_input" >/dev/null
read -r ejob_line
