---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: crash-files
spec:
  description: |
    What did a crashed app leave? Keeps the files of a name from its volumes, also while it crash-loops
    Its users can fetch any file on a disk volume that the app may read. It skips Secrets, ConfigMaps, tokens, subPath mounts and volumes in memory.
    The files stay where they are. One that changes during the copy is not kept, but one whose writer pauses is, unfinished.
    Memory: 6 MiB.
    Privileges: the app's own user and capabilities, and its volumes, read-only.
  parameters:
    - name: PATTERN
      description: A file name, in which * and ? are wildcards. Empty is *.hprof, *.hprof.gz, hs_err_pid*, core, core.PID and *.dmp
      pattern: '[A-Za-z0-9 ._+@*?-]{0,255}'
      default: ''
  limits: {parallelism: 5, podTimeoutSeconds: 300}
  job:
    defaultTarget: true
    volumesOnly: true
    inherit: [SecurityContext]
    captureLogs: {}
    files: {maxBytes: 32Gi}
    template:
      ephemeralContainers:
        - name: crash-files
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              if [ -n "$PATTERN" ]; then
                set -- -name "$PATTERN"
              else
                set -- -name '*.hprof' -o -name '*.hprof.gz' -o -name 'hs_err_pid*' -o -name core -o -name 'core.[0-9]*' -o -name '*.dmp'
              fi
              # A link keeps the dump from being on the node's disk twice. A few more than are kept show that there were too many.
              # shellcheck disable=SC2016
              link='for file; do
                name=$EJOB_FILES${file#"$TARGET_ROOT"}
                [ "$(find "$EJOB_FILES" -type l | wc -l)" -le 110 ] || break
                [ -L "$name" ] || { mkdir -p "${name%/*}" && ln -s "$file" "$name" &&
                  echo "written $(stat -c %y "$file" | cut -c 1-19): ${file#"$TARGET_ROOT"}"; } || exit
              done'
              # The kubelet gives the folder ..data to each volume that it fills itself. Agents put secrets into volumes in memory.
              mounts=$(awk -v root="$TARGET_ROOT/" 'index($2, root) == 1 {print $3, $2}' /proc/self/mounts | sort -k 2)
              skipped=$(printf '%s\n' "$mounts" | while read -r type mount; do
                mount=$(printf %s "$mount" | sed 's/\\040/ /g; s/\\011/\t/g; s/\\134/\\/g')
                case $type in tmpfs | ramfs) echo "$mount" ;; *) [ ! -L "$mount/..data" ] || echo "$mount" ;; esac
              done)
              set -- -type f \( "$@" \) -exec sh -c "$link" link {} +
              while read -r mount; do
                [ -z "$mount" ] || set -- -path "$(printf %s "$mount" | sed 's/[][*?\\]/\\&/g')" -prune -o "$@"
              done <<END
              $skipped
              END
              [ -z "$skipped" ] || printf '%s\n' "$skipped" | sed "s|^$TARGET_ROOT|not searched, as it may hold secrets: |"
              find "$TARGET_ROOT/" "$@" 2>&1 | sed "s|^find: .\{0,1\}$TARGET_ROOT\(.*\): \(.*\)|not searched (\2): \1|"
              [ -n "$(ls -A "$EJOB_FILES")" ] || echo 'No file of such a name was found.'
