# Where the pod does not say who the app runs as, this starts as root, and becomes that user.
# With volumesOnly it has started as that user, and there is no process to look at.
[ "$TARGET_PID" != none ] || exec sh -c "$0"
user=$(stat -c %u "/proc/$TARGET_PID") && group=$(stat -c %g "/proc/$TARGET_PID") || exit
if [ ! -d "$TARGET_ROOT/." ] && [ "$(id -u):$(id -g)" != "$user:$group" ]; then
  nsenter -S "$user" -G "$group" true 2>/dev/null && exec nsenter -S "$user" -G "$group" sh -c "$0"
  echo "the app runs as $user:$group, and this container, as $(id -u):$(id -g), may not change its user." >&2
  echo "Set runAsUser: $user and runAsGroup: $group in the app's securityContext, and it will start as those." >&2
  exit 1
fi
eval "$0"
