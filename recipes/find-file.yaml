---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: find-file
spec:
  description: |
    Is this library anywhere? Lists the app's files of a name, in its volumes too
    It names the folders that the app may not read, and does not look into archives.
    Memory: 6 MiB, with 200,000 files that match.
    Privileges: the app's own user and capabilities, to read its files.
  parameters:
    - name: NAME
      description: A file name, in which * and ? are wildcards
      pattern: '[A-Za-z0-9 ._+@*?-]{1,255}'
  limits: {parallelism: 10, podTimeoutSeconds: 300}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {tailBytes: 16384}
    template:
      ephemeralContainers:
        - name: find-file
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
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
              # The folder of a ConfigMap or Secret has the time in its name.
              { find . \( -path ./proc -o -path ./sys \) -prune -o -name "$NAME" -print 2>&1; echo "ended $?"; } |
                sed '/^$/d; s|/\.\.[0-9_.]*/|/..data/|; s|^find: \.\(.*\): \(.*\)|not searched (\2): \1|; s|^\./|/|' | awk '
                  /^ended [0-9]+$/ {code = $2; next}
                  # sort holds all its lines in memory, so the rest come as they are found.
                  NR <= 10000 {print | "sort"; next}
                  !sorted++ {close("sort")}
                  {print}
                  END {close("sort"); exit code == "" || code > 1}'
