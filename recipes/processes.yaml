---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: processes
spec:
  description: |
    What runs in the app's container? Counts its processes by user and command line
    A command line may hold a secret.
    Memory: 6 MiB, with 1,000 processes.
    Privileges: none. It runs as nobody, and sees the app's processes.
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process]
    captureLogs: {tailBytes: 16384}
    template:
      ephemeralContainers:
        - name: processes
          image: busybox:1.37
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              # BEGIN parts/require-app-process.sh
              [ "$TARGET_PID" != none ] || { echo "this recipe looks at the app's processes, which --volumes-only does not show" >&2; exit 1; }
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
                user=$(awk '/^Uid:/ {print $3}' "$process/status") || continue
                line=$(tr '\0\n' '  ' <"$process/cmdline")
                printf 'as user %s: %s\n' "$user" "${line:-[$(cat "$process/comm")] (defunct)}"
              done 2>/dev/null | sed 's/ *$//' | sort | uniq -c | sed 's/^ *//' | grep . ||
                { echo "no process of the app can be seen" >&2; exit 1; }
