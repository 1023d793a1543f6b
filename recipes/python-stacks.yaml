---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: python-stacks
spec:
  description: |
    What is Python doing? Prints each thread's stack with py-spy, which does not pause it
    py-spy has no image of its own: build recipes/py-spy.Dockerfile.
    Privileges: root with SYS_PTRACE only, to read the app's memory. Baseline Pod Security refuses that.
  limits: {parallelism: 10, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process]
    captureLogs: {tailBytes: 65536}
    template:
      ephemeralContainers:
        - name: python-stacks
          image: ejob-py-spy
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [SYS_PTRACE]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              dump=''
              # The app's processes are those in its container's cgroup, or below it.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              [ -n "$app" ] || { echo "the app's cgroup is not of a known form" >&2; exit 1; }
              for process in /proc/[0-9]*; do
                grep -qsF -e "$app" "$process/cgroup" || continue
                grep -qsE '/(lib)?python[0-9][^/]*$' "$process/maps" || continue
                dump=$(py-spy dump --nonblocking --pid "${process##*/}" 2>&1) || { printf '%s\n' "$dump" >&2; exit 1; }
                printf '%s\n' "$dump" | sed '/^Process [0-9]*:/d; /^$/d; s/^Thread [0-9A-Fx]* /Thread /'
              done
              [ -n "$dump" ] || { echo "no Python process runs in this container" >&2; exit 1; }
