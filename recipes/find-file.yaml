---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: find-file
spec:
  description: |
    Is this library anywhere? Lists the app's files of a name, in its volumes too
    It names the folders that the app may not read, and does not look into archives.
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
              # Where the pod does not say who the app runs as, this starts as root, and becomes that user.
              [ -d "$TARGET_ROOT/." ] ||
                exec nsenter -S "$(stat -c %u "/proc/$TARGET_PID")" -G "$(stat -c %g "/proc/$TARGET_PID")" sh -c "$0"
              eval "$0"
            - |
              cd "$TARGET_ROOT/" || exit
              found=$(find . \( -path ./proc -o -path ./sys \) -prune -o -name "$NAME" -print 2>&1)
              [ "$?" -le 1 ] || { echo "$found"; exit 1; }
              # The folder of a ConfigMap or Secret has the time in its name.
              printf '%s\n' "$found" |
                sed '/^$/d; s|/\.\.[0-9_.]*/|/..data/|; s|^find: \.\(.*\): \(.*\)|not searched (\2): \1|; s|^\./|/|' | sort
