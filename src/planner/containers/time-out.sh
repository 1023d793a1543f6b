# shellcheck shell=sh
# Runs a command, and ends it after a time. The arguments are the seconds, the file and the text of the termination
# message that says so, and the command.
ejob_seconds=$1 ejob_file=$2 ejob_message=$3 ejob_is_late=''
shift 3
if ! command -v sleep >/dev/null; then
  echo "ejob: the command was not run: volumesOnly needs sleep in the image, to end it in time" >&2
  exit 125
fi
trap 'ejob_is_late=1' USR1
# The first process of a PID namespace gets only the signals that it has a trap for.
trap 'trap "" TERM; kill -TERM 0; exit 143' TERM
{ sleep "$ejob_seconds" && kill -USR1 $$; } </dev/null >/dev/null 2>&1 &
{ exec "$@" <&3 3<&- & } 3<&0
ejob_command=$!
wait "$ejob_command" 2>/dev/null
ejob_code=$?
[ -n "$ejob_is_late" ] || exit "$ejob_code"

trap '' TERM
kill -TERM 0
{ sleep 10 && kill -KILL "$ejob_command"; } </dev/null >/dev/null 2>&1 &
wait "$ejob_command" 2>/dev/null
printf %s "$ejob_message" >"$ejob_file"
exit 124
