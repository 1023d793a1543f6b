# The app's processes are those in its container's cgroup, or below it. The last ID in the path is the container's.
app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
if [ -z "$app" ] || grep -qF -e "$app" /proc/self/cgroup; then
  echo "the app's cgroup cannot be seen: the app has left it, or a sandbox such as gVisor hides it" >&2
  exit 1
fi
