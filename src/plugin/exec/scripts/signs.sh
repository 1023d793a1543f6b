# shellcheck shell=sh
# shellcheck disable=SC2154,SC2034 # The script that comes after this shares its variables.
# What a shell in the pod can see at once of harm to the app, which the kubelet reports a second or two later.
# $ejob_place is "toolbox" or "app". $ejob_memory is whose limit the command counts against: "pod", "container" or "none".

# The kernel counts what it kills for memory: for each cgroup, and for the whole node. The node's count includes other pods'
# processes, so it stands in only where there is a limit whose own count cannot be seen.
ejob_counts=/proc/vmstat ejob_target=
[ "$ejob_memory" != none ] || ejob_counts=/dev/null
[ "$ejob_place" = app ] || [ "${TARGET_PID-}" = none ] || ejob_target=${TARGET_PID-}
for ejob_path in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
  if [ "$ejob_memory" != pod ] && [ -r "$ejob_path" ]; then ejob_counts=$ejob_path; fi
done
# Sets ejob_signs to what has happened since the last call.
ejob_look() {
  ejob_before=${ejob_kills-} ejob_signs=
  # read takes a byte at a time, which for the node's long list is slower than starting a program.
  [ "$ejob_counts" = /proc/vmstat ] && ejob_kills=$(command grep '^oom_kill ' /proc/vmstat) ||
    while IFS= read -r ejob_kills; do
      case $ejob_kills in 'oom_kill '*) break ;; esac
    done <"$ejob_counts" || :
  [ -z "${ejob_kills-}" ] || ejob_signs=' counted'
  [ "${ejob_kills-}" = "$ejob_before" ] || ejob_signs="$ejob_signs oom-kill"
  [ -d "/proc/$ejob_target" ] || ejob_signs="$ejob_signs target-gone"
} 2>/dev/null
