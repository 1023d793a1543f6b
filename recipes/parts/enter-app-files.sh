# A sandbox may show this container's own files as the app's, or none.
# shellcheck disable=SC3013
if { [ "$TARGET_PID" != none ] && [ ! -L "$TARGET_ROOT" ]; } || [ "$TARGET_ROOT/." -ef / ]; then
  echo "the app's files cannot be seen: it has restarted, or a sandbox such as gVisor hides them" >&2
  exit 1
elif ! cd "$TARGET_ROOT/" 2>/dev/null; then
  echo "the app's files are closed even to its own user, as when its program has file capabilities or changes user." >&2
  echo "A copy of this recipe can read them, if its securityContext has runAsUser: 0 and adds SYS_PTRACE." >&2
  exit 1
fi
