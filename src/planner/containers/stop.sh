# shellcheck shell=sh
# Stops the processes of the container whose ID is the first argument.
id=$1
# An empty or short ID would match the workload's processes too.
case $id in *[!0-9a-f]*) exit 2 ;; esac
[ "${#id}" -eq 64 ] || exit 2
cd /proc || exit 3
# Fails if there is no such process. CRI-O's monitor has the ID in its cgroup, and is not the container's.
signal() {
  none=1
  for pid in [0-9]*; do
    [ "$pid" = 1 ] && continue
    while read -r cgroup; do
      case $cgroup in
        *conmon-"$id"*) ;;
        *"$id"*) kill "-$1" "$pid"; none=0; break ;;
      esac
    done 2>/dev/null <"$pid/cgroup"
  done
  return "$none"
}
# All are held still first. A shell that saw its child end before its own signal came would go on to its next command.
signal STOP || exit 1
signal TERM
signal CONT
# The clock is read, so that an image without sleep gives the same 10 s.
read -r start _ <uptime
while signal 0 && read -r now _ <uptime && [ "$((${now%.*} - ${start%.*}))" -le 10 ]; do
  sleep 0.2 2>/dev/null || sleep 1 2>/dev/null
done
# More than once: a process can fork between the look and the signal.
for _ in 1 2 3 4 5 6 7 8; do signal KILL || break; done
exit 0
