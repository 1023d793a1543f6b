---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: open-files
spec:
  description: |
    Who is leaking files or sockets? Counts the app's file descriptors. It suits --top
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
              # Where the pod does not say who the app runs as, this starts as root, and becomes that user.
              [ -d "$TARGET_ROOT/." ] ||
                exec nsenter -S "$(stat -c %u "/proc/$TARGET_PID")" -G "$(stat -c %g "/proc/$TARGET_PID")" sh -c "$0"
              eval "$0"
            - |
              cd "$TARGET_ROOT/" || exit
              # The app's processes are those in its container's cgroup, or below it.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              [ -n "$app" ] || { echo "the app's cgroup is not of a known form" >&2; exit 1; }
              for process in /proc/[0-9]*; do
                grep -qsF -e "$app" "$process/cgroup" || continue
                # A descriptor may close meanwhile, and a process that has ended has none.
                ls -l "$process/fd" || [ -r "$process/fd" ] || ! grep -q '^VmRSS:' "$process/status" || echo hidden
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
