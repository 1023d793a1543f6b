---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: memory-limit
spec:
  description: |
    Who is about to be OOM-killed? Gives the share of its memory limit that the app uses. It suits --top
    Files in tmpfs and shared memory count. Cache that the kernel can reclaim does not.
    Memory: 6 MiB.
    Privileges: the app's own user and capabilities, to read its files.
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: memory-limit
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
              # BEGIN parts/find-app-cgroup.sh
              # The app's processes are those in its container's cgroup, or below it. The last ID in the path is the container's.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              if [ -z "$app" ] || grep -qF -e "$app" /proc/self/cgroup; then
                echo "the app's cgroup cannot be seen: the app has left it, or a sandbox such as gVisor hides it" >&2
                exit 1
              fi
              # END
              # BEGIN parts/read-app-memory.sh
              # Prints what the app uses, its limit or 0, the cache that the kernel can reclaim, and its share of tmpfs, all in KiB.
              measure_memory() (
                mount=$TARGET_ROOT/sys/fs/cgroup
                [ ! -f "$mount/memory/memory.limit_in_bytes" ] || mount=$mount/memory
                # A privileged app sees all of the node's cgroups there, and not only its own.
                own=$(find "$mount/" -type d -name "${app##*/}*" 2>/dev/null | head -n 1)
                cd "${own:-$mount}" 2>/dev/null || exit
                grep -s . memory.stat memory.current memory.max memory.limit_in_bytes | awk -F '[: ]' '
                  {of[$(NF - 1)] = $NF}
                  END {
                    if ("memory.max" in of) {
                      cache = of["active_file"] + of["inactive_file"] + of["slab_reclaimable"]
                      used = of["memory.current"] - cache
                      limit = of["memory.max"] + 0
                    } else if ("total_rss" in of) {
                      cache = of["total_active_file"] + of["total_inactive_file"]
                      used = of["total_rss"] + of["total_cache"] - cache
                      limit = of["memory.limit_in_bytes"] + 0
                    } else exit 1
                    shared = "total_shmem" in of ? of["total_shmem"] : of["shmem"]
                    printf "%.0f %.0f %.0f %.0f\n", (used > 0 ? used : 0) / 1024, (limit < 1e18 ? limit : 0) / 1024, cache / 1024, shared / 1024
                  }'
              )
              # END
              if ! figures=$(measure_memory); then
                echo "the app's /sys/fs/cgroup does not show its memory: it is not mounted, or a sandbox such as gVisor hides it" >&2
                exit 1
              fi
              # An ephemeral container cannot set a limit. So any that it has is the one in the pod's own resources.
              of_pod=$(cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null)
              # A file in tmpfs is charged to the container that wrote it, and to the pod once that has ended.
              in_tmpfs=$(exec 2>/dev/null; awk '$3 == "tmpfs" && $4 ~ /^rw/ && ($2 !~ "^/(proc|sys|dev)(/|$)" || $2 == "/dev/shm") {print $2}' "/proc/$TARGET_PID/mounts" |
                while read -r mount; do
                  folder=.$(printf %b "$mount")
                  echo "$(stat -c %d "$folder") $(stat -f -c '%b %f %S' "$folder")"
                done | awk '!seen[$1]++ {sum += ($2 - $3) * $4} END {printf "%.0f", sum / 1024}')
              echo "$figures $in_tmpfs $of_pod" | awk '{
                of_others = $5 - $4 >= 1024 ? $5 - $4 : 0
                of_pod = $6 + 0 < 1e18 ? $6 / 1024 : 0
                limit = $2 > 0 ? $2 : of_pod
                if (!limit) {print "no memory limit is set"; exit}
                # --top shows only the start of the line.
                printf "%.1f%%%s of the limit: ", 100 * $1 / limit, (of_pod + of_others > 0 ? " or more" : "")
                printf "%.0f of %.0f MiB, without %.0f MiB of cache", $1 / 1024, limit / 1024, $3 / 1024
                if (of_others) printf ". Other containers or earlier runs have left %.0f MiB in its tmpfs", of_others / 1024
                if (of_pod) printf ". The pod has %.0f MiB for all its containers, so it may be fuller", of_pod / 1024
                print ""
              }'
