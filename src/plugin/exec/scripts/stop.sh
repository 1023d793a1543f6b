# shellcheck shell=sh
# Stops one run's command and all that it has started, and exits with 0 once none of it is left. The run's name comes in
# two halves, the second first, so that this script does not find itself. $3 is the signal that the shell around the
# command gets first, and $4 is "keep" if that shell is still being listened to.
name=$2$1 nudge=$3 fate=$4
cd /proc || exit 3
has_name() {
  while read -r line || [ -n "$line" ]; do
    case $line in *"$name"*) return 0 ;; esac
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
shell=none
for pid in [0-9]*; do
  has_name "$pid/cmdline" && look_at "$pid" && ! has_name "$parent/cmdline" && shell=$pid
done
# They are the shell's descendants, its session, and whatever has left both but still has its environment.
find_them() {
  known="$them $shell " them=
  for pid in [0-9]*; do
    if [ "$pid" = "$shell" ] || ! look_at "$pid"; then continue; fi
    case "$known$them " in
      *" $pid "* | *" $parent "*) ;;
      *) [ "$session" = "$shell" ] || has_name "$pid/environ" || continue ;;
    esac
    them="$them $pid"
  done
  [ -n "$them" ]
}
# shellcheck disable=SC2086
signal() { kill "-$1" $them 2>/dev/null; }
# A shell whose stream has gone would wait for ever to write. It goes last, so that it can reap its children.
finish() {
  [ "$fate" != keep ] && [ "$shell" != none ] && kill -KILL "$shell" && find_them && signal KILL
  exit "$1"
}
them=
[ "$shell" = none ] || kill "-$nudge" "$shell"
find_them || finish 0
signal TERM
# The clock is read, so that an image without sleep gives the same 5 s.
read -r start _ <uptime
while find_them && read -r now _ <uptime && [ "$((${now%.*} - ${start%.*}))" -le 5 ]; do
  sleep 0.1 2>/dev/null || sleep 1 2>/dev/null
done
# More than once: a process can fork between the look and the signal.
for _ in 1 2 3 4 5 6 7 8; do
  find_them || finish 0
  signal KILL
  sleep 0.1 2>/dev/null
done
finish 1
