---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: python-stacks
spec:
  description: |
    What is Python doing? Prints each thread's stack with py-spy, which does not pause it
    py-spy has no image of its own: build recipes/py-spy.Dockerfile.
    Memory: 8 MiB, and 1 more for each 64 threads. It refuses an app that has less left under its limit.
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
              base_mib=8
              # BEGIN parts/require-room.sh
              # This container's memory counts against the pod's limit, and the kernel may kill the app to make room. It needs $base_mib, and
              # more for many threads.
              needed=$(for process in $processes; do cat "$process/status"; done 2>/dev/null |
                awk -v base="$base_mib" '/^Threads:/ {threads += $2} END {printf "%d", base + threads / 64}')
              if measure_memory | awk -v needed="$needed" '{is_short = $2 > 0 && $2 - $1 < needed * 1024} END {exit !is_short}'; then
                echo "not run: this needs $needed MiB of memory, and the app has less than that left under its limit" >&2
                exit 1
              fi
              # END
              dump=''
              for process in $processes; do
                python=$(grep -soE '/(lib)?python[0-9][^/]*$' "$process/maps" | head -n 1 | grep -oE 'python[0-9]+(\.[0-9]+)?') || continue
                if ! dump=$(py-spy dump --nonblocking --pid "${process##*/}" 2>&1); then
                  printf '%s\n' "$dump" >&2
                  case $dump in *[Pp]'ython version'* | *'version of Python'*)
                    echo "$(py-spy --version) may be too old for $python. Build the recipe's image with a later one: Python 3.14 takes 0.4.2." >&2 ;;
                  esac
                  exit 1
                fi
                if [ "${EJOB_OUTPUT-}" = samples ]; then
                  # Samples are compared by paragraph, so each names its process and thread, and not whether that has the CPU just now.
                  printf '%s\n' "$dump" | sed -n '/^Thread /,$p' | sed "s/^\(Thread [^ :]*\)\( ([^)]*)\)\{0,1\}/\nProcess ${process##*/}, \1/"
                  echo
                else
                  printf '%s\n' "$dump" | sed '/^Process [0-9]*:/d; /^$/d; s/^Thread [0-9A-Fx]* /Thread /'
                fi
              done
              [ -n "$dump" ] || { echo "no Python process runs in this container" >&2; exit 1; }
