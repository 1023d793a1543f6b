# shellcheck shell=sh
# Sets ejob_pid to the first process of the container whose ID is $1. Our own names begin with ejob_, to leave the
# command's alone. ejob_in_target is set where this runs in that container itself.
ejob_id=$1 ejob_pid='' ejob_start=''
# CRI-O's monitor has the ID in its cgroup, and is not the container's.
ejob_is_inside() {
  while read -r ejob_line; do
    case $ejob_line in *conmon-"$ejob_id"*) ;; *"$ejob_id"*) return 0 ;; esac
  done 2>/dev/null <"/proc/$1/cgroup"
  return 1
}
# With cgroup v2 a container sees paths from its own cgroup: so its own have no ID, and all others begin with "/..".
# PID 1 is another's wherever this script is needed. If it seems not to be, the paths tell nothing.
if [ -n "${ejob_in_target-}" ] && ! ejob_is_inside self; then
  ejob_is_inside() {
    read -r ejob_line 2>/dev/null <"/proc/$1/cgroup" || return
    case $ejob_line in 0::/.. | 0::/../*) return 1 ;; 0::/*) ;; *) return 1 ;; esac
  }
  ! ejob_is_inside 1 || ejob_is_inside() { false; }
fi
# The first process is the oldest of those whose parent is outside. PIDs wrap, so the lowest may be any.
ejob_consider() {
  [ "$#" -ge 21 ] && ! ejob_is_inside "$3" || return
  [ -n "$ejob_pid" ] && [ "${21}" -ge "$ejob_start" ] || ejob_pid=$1 ejob_start=${21}
}
for ejob_path in /proc/[0-9]*; do
  ejob_is_inside "${ejob_path##*/}" || continue
  ejob_stat=
  # A process's name, in brackets, may hold spaces, brackets and newlines.
  while read -r ejob_line; do ejob_stat=$ejob_line; done 2>/dev/null <"$ejob_path/stat"
  # shellcheck disable=SC2086
  ejob_consider "${ejob_path##*/}" ${ejob_stat##*') '}
done
if [ -z "$ejob_pid" ]; then
  ejob_line="ejob: the command was not run: no process of the target container can be seen. It has restarted, or a sandbox hides it"
  echo "$ejob_line" >&2
  [ -f /dev/termination-log ] && echo "$ejob_line" >/dev/termination-log
  exit 125
fi
