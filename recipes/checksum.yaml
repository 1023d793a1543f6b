---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: checksum
spec:
  description: |
    Whose config has drifted? Prints the SHA-256 of one of the app's files
    Whoever can guess a short file's content can confirm it by this.
    Memory: 6 MiB, for a file of any size.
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
              [ "$links" -le 40 ] && [ -f ".$path" ] || { echo "$FILE is not a file that the app's user and main group can reach" >&2; exit 1; }
              sum=$(sha256sum <".$path") || exit
              echo "${sum%% *}  $FILE"
