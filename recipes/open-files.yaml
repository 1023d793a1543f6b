---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: open-files
spec:
  description: |
    Who is leaking files or sockets? Counts the app's file descriptors. It suits --top
    Memory: 6 MiB, with 21,000 descriptors.
    Privileges: the app's own user and capabilities, to read its files.
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: open-files
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              # BEGIN parts/require-app-process.sh
              [ "$TARGET_PID" != none ] || { echo "this recipe looks at the app's processes, which --volumes-only does not show" >&2; exit 1; }
              # END
              # BEGIN parts/become-app-user.sh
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
              # END
            - |
              # BEGIN parts/enter-app-files.sh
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
              # END
              # BEGIN parts/find-app-cgroup.sh
              # The app's processes are those in its container's cgroup, or below it. The last ID in the path is the container's.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              if [ -z "$app" ] || grep -qF -e "$app" /proc/self/cgroup; then
                echo "the app's cgroup cannot be seen: the app has left it, or a sandbox such as gVisor hides it" >&2
                exit 1
              fi
              # END
              # BEGIN parts/list-app-processes.sh
              processes=$(grep -lsF -e "$app" /proc/[0-9]*/cgroup | sed 's|/cgroup$||')
              # END
              for process in $processes; do
                # ls holds all its lines in memory, so it gets a few at a time. A descriptor may close meanwhile.
                find "$process/fd" -mindepth 1 -print0 | xargs -0 -r -n 500 ls -ld
                # A process that has ended has none.
                [ -r "$process/fd" ] || ! grep -q '^VmRSS:' "$process/status" || echo hidden
              done 2>/dev/null | awk '
                /^l/ {all++}
                / -> socket:/ {sockets++}
                / -> pipe:/ {pipes++}
                /^l/ && !/ -> / {unread++}
                /^hidden$/ {hidden++}
                END {
                  printf "%d open: %d sockets, %d pipes, %d other", all, sockets, pipes, all - sockets - pipes - unread
                  print unread ? ", " unread " whose kind the app may not read" : ""
                  if (hidden) {print "that leaves out " hidden " processes of another user"; exit 1}
                }'
