---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: disk
spec:
  description: |
    Who is filling up? Sums the files in each of the app's writable mounts. It suits --top
    The root folder counts with the image's files. A deleted file counts while the app has it open.
    Memory: 6 MiB, or 8 with 20,000 folders.
    Privileges: the app's own user and capabilities, to read its files.
  limits: {parallelism: 10, podTimeoutSeconds: 300}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: disk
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
              measure_folders() {
                awk '$4 ~ /^rw/ && ($2 !~ "^/(proc|sys|dev)(/|$)" || $2 == "/dev/shm") {print $2}' "/proc/$TARGET_PID/mounts" |
                  sort -u | while read -r mount; do
                    folder=.$(printf %b "$mount")
                    [ ! -d "$folder" ] || { stat -c 'on %d' "$folder"; du -skx "$folder"; } 2>&1
                  done
              }
              # A subPath, or a volume that is mounted twice, shows files that are counted under another mount.
              find_repeated_mounts() {
                awk '
                  $6 ~ /^rw/ && $5 !~ "^/(proc|sys|dev)(/|$)" {device[NR] = $3; source[NR] = $4; sub(/\/?$/, "/", source[NR]); mount[NR] = $5}
                  END {
                    for (inner in mount) for (outer in mount)
                      if (device[inner] == device[outer] && mount[inner] != mount[outer] && index(source[inner], source[outer]) == 1)
                        if (source[inner] != source[outer] || inner + 0 > outer + 0) print mount[inner]
                  }' "/proc/$TARGET_PID/mountinfo" | while read -r mount; do printf 'repeated\t.%b\n' "$mount"; done
              }
              # Another user's process shows its mounts, and not its open files.
              find_closed_processes() {
                read -r of_app <"/proc/$TARGET_PID/mountinfo"
                for process in /proc/[0-9]*; do
                  read -r first <"$process/mountinfo" && [ "$first" = "$of_app" ] && [ ! -d "$process/root/." ] && [ -d "$process" ] && echo closed
                done 2>/dev/null
              }
              # A file that was deleted takes its room until it is closed, and du does not see it.
              measure_deleted_files() {
                for process in /proc/[0-9]*; do
                  # shellcheck disable=SC3013
                  [ "$process/ns/mnt" -ef "/proc/$TARGET_PID/ns/mnt" ] || continue
                  find -L "$process/fd" -maxdepth 1 -type f -links 0 -print0 | xargs -0 -r -n 500 stat -L -c '%d:%i %b %n'
                done 2>/dev/null | awk '
                  NR == FNR {mount[$1] = $5; next}
                  !seen[$1]++ {
                    sub(/\/fd\//, "/fdinfo/", $3)
                    while ((getline line <$3) > 0) if (sub(/^mnt_id:\t/, "", line) && (line in mount)) blocks[mount[line]] += $2
                    close($3)
                  }
                  END {for (path in blocks) printf "%.0f %s\n", blocks[path] / 2, path}
                ' "/proc/$TARGET_PID/mountinfo" - | while read -r size mount; do printf 'deleted\t%s\t.%b\n' "$size" "$mount"; done
              }
              { measure_folders; measure_deleted_files; find_repeated_mounts; find_closed_processes; } | awk -F '\t' '
                /^on / {device = $0; next}
                $1 == "deleted" {sub(/\/$/, "", $3); deleted[$3] = $2; next}
                $1 == "repeated" {if ($2 in size) size[$2] = 0; next}
                $1 !~ /^[0-9]+$/ {print; next}
                {
                  # du has counted this mount with the one around it too, if they share a device.
                  mount = $2; sub(/\/$/, "", mount); outer = mount
                  while (sub(/\/[^\/]*$/, "", outer)) if (outer in size) {if (on[outer] == device) size[outer] -= $1; break}
                  size[mount] = $1; on[mount] = device
                }
                END {
                  for (mount in size)
                    printf "%.0f\t%s\t%.0f\n", (size[mount] > 0 ? size[mount] : 0) + deleted[mount], (mount == "." ? "./" : mount), deleted[mount]
                }
              ' | sort -rn | awk -F '\t' '
                $1 == "closed" {closed++; next}
                $1 !~ /^[0-9]+$/ {unread++; next}
                $1 > 0 {all += $1; parts = parts ", " $1 " in " substr($2, 2) ($3 > 0 ? " (" $3 " deleted but still open)" : "")}
                END {
                  if (unread) parts = parts ", without " unread " that the app may not read"
                  if (closed) parts = parts ", without the deleted files of " closed " processes of another user"
                  printf "%.0f KiB in all%s\n", all, parts
                }'
