# shellcheck shell=sh
# Sets TARGET_PID and TARGET_ROOT, then runs the command. The arguments are the target container's ID, the names of the
# variables that may refer to those two, and the command. Our own names begin with ejob_, to leave the command's alone.
# ejob_in_target is set where this runs in the target container itself.
ejob_id=$1 ejob_names=$2 ejob_pid='' ejob_start=''
shift 2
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
# Where the template refers to the two variables, the kubelet has put a placeholder for the PID.
ejob_fill() {
  ejob_text='' ejob_line=$1
  while :; do
    case $ejob_line in *"pid-of-$ejob_id"*) ;; *) break ;; esac
    ejob_text=$ejob_text${ejob_line%%"pid-of-$ejob_id"*}$ejob_pid ejob_line=${ejob_line#*"pid-of-$ejob_id"}
  done
  ejob_text=$ejob_text$ejob_line
}
for ejob_name in TARGET_PID TARGET_ROOT $ejob_names; do
  eval "ejob_fill \"\${$ejob_name}\""
  export "$ejob_name=$ejob_text"
done
for ejob_word; do
  shift
  ejob_fill "$ejob_word"
  set -- "$@" "$ejob_text"
done
exec "$@"
