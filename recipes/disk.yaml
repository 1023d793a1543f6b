---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: disk
spec:
  description: |
    Who is filling up? Sums the files in each of the app's writable mounts. It suits --top
    The root folder counts with the image's files.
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
              # Where the pod does not say who the app runs as, this starts as root, and becomes that user.
              [ -d "$TARGET_ROOT/." ] ||
                exec nsenter -S "$(stat -c %u "/proc/$TARGET_PID")" -G "$(stat -c %g "/proc/$TARGET_PID")" sh -c "$0"
              eval "$0"
            - |
              cd "$TARGET_ROOT/" || exit
              awk '$4 ~ /^rw/ && ($2 !~ "^/(proc|sys|dev)(/|$)" || $2 == "/dev/shm") {print $2}' "/proc/$TARGET_PID/mounts" |
                sort -u | while read -r mount; do
                  folder=.$(printf %b "$mount")
                  [ ! -d "$folder" ] || { stat -c 'on %d' "$folder"; du -skx "$folder"; } 2>&1
                done | awk -F '\t' '
                  /^on / {device = $0; next}
                  $1 !~ /^[0-9]+$/ {print; next}
                  {
                    # du has counted this mount with the one around it too, if they share a device.
                    mount = $2; sub(/\/$/, "", mount); outer = mount
                    while (sub(/\/[^\/]*$/, "", outer)) if (outer in size) {if (on[outer] == device) size[outer] -= $1; break}
                    size[mount] = $1; on[mount] = device
                  }
                  END {for (mount in size) printf "%.0f\t%s\n", (size[mount] > 0 ? size[mount] : 0), (mount == "." ? "./" : mount)}
                ' | sort -rn | awk -F '\t' '
                  $1 ~ /^[0-9]+$/ {all += $1; if ($1 > 0) parts = parts ", " $1 " in " substr($2, 2); next}
                  {unread++}
                  END {printf "%.0f KiB in all%s%s\n", all, parts, unread ? ", without " unread " that the app may not read" : ""}'
