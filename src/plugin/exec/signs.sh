# shellcheck shell=sh
# shellcheck disable=SC2154,SC2034 # The script that comes after this shares its variables.
# What a shell in the pod can see at once of harm to the app, which the kubelet reports a second or two later.
# $ejob_place is "toolbox" or "app".

# The kernel counts what it kills for memory: for each cgroup, and for the whole node. In a container that has a limit of
# its own, the command can harm only that container.
ejob_counts=/proc/vmstat ejob_target=${TARGET_PID-}
if [ "$ejob_place" = app ]; then
  ejob_target=
  if [ -r /sys/fs/cgroup/memory/memory.oom_control ]; then
    ejob_counts=/sys/fs/cgroup/memory/memory.oom_control
  elif read -r ejob_line 2>/dev/null </sys/fs/cgroup/memory.max && [ "$ejob_line" != max ]; then
    ejob_counts=/sys/fs/cgroup/memory.events
  fi
fi
# Sets ejob_signs to what has happened since the last call.
ejob_look() {
  ejob_before=${ejob_kills-} ejob_signs=
  while IFS= read -r ejob_kills; do
    case $ejob_kills in 'oom_kill '*) break ;; esac
  done <"$ejob_counts" || :
  [ "${ejob_kills-}" = "$ejob_before" ] || ejob_signs=' oom-kill'
  [ -d "/proc/$ejob_target" ] || ejob_signs="$ejob_signs target-gone"
} 2>/dev/null
