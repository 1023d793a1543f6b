---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: checksum
spec:
  description: |
    Whose config has drifted? Prints the SHA-256 of one of the app's files
    Whoever can guess a short file's content can confirm it by this.
    Privileges: the app's own user and capabilities, to read its files.
  parameters:
    - name: FILE
      description: An absolute path in the app's container
      pattern: '/[A-Za-z0-9 ._+@/-]+'
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: checksum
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
              # The kernel would follow an absolute link into our own root, and not the app's.
              rest=$FILE path='' links=0
              while [ -n "$rest" ] && [ "$links" -le 40 ]; do
                part=${rest%%/*}
                rest=${rest#"$part"}
                rest=${rest#/}
                if [ "$part" = .. ]; then
                  path=${path%/*}
                elif link=$(readlink ".$path/$part"); then
                  rest=$link/$rest links=$((links + 1))
                  case $link in /*) path='' ;; esac
                elif [ -n "$part" ] && [ "$part" != . ]; then
                  path=$path/$part
                fi
              done
              [ "$links" -le 40 ] && [ -f ".$path" ] || { echo "$FILE is not a file that the app can reach" >&2; exit 1; }
              sum=$(sha256sum <".$path") || exit
              echo "${sum%% *}  $FILE"
