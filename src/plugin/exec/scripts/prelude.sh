# shellcheck shell=sh
# shellcheck disable=SC2154 # signs.sh comes before this.
# The first lines that a held shell reads. Each line from the user then comes as the last argument of ejob_line, after
# the two halves of the mark, which even "set -x" never prints in one piece.
shift
ejob_run() {
  ejob_busy=1
  # With "command", a syntax error does not end the shell.
  command eval "shift; $1"
  set -- "$?"
  ejob_busy=
  return "$1"
}
ejob_line() {
  ejob_code=0
  ejob_look
  case $ejob_signs in *target-gone*)
    echo "ejob: the line was not run: the target container has ended, so TARGET_PID and TARGET_ROOT are no longer its" >&9
    exit 125
  esac
  ejob_run "$3" </dev/null >&8 2>&9 8>&- 9>&- || ejob_code=$?
  ejob_look
  printf '\037%s%s %d%s\n' "$1" "$2" "$ejob_code" "$ejob_signs" >&8
  printf '\037%s%s %d\n' "$1" "$2" "$ejob_code" >&9
}
exec 8>&1 9>&2
# stop.sh sends this, so that the rest of a line, such as a loop, is given up too.
trap '[ -z "${ejob_busy-}" ] || { ejob_busy=; return 130; }' USR1
