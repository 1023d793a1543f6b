---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: python-profile
spec:
  description: |
    Where does Python's CPU time go? Records with py-spy, which does not pause it, for -o flamegraph
    It samples the running threads of every Python process and its new children, 100 times a second. Build its image from recipes/py-spy.Dockerfile.
    Memory: 16 MiB, and 16 for each Python process. It refuses an app that has less left under its limit.
    Privileges: root with SYS_PTRACE only, to read the app's memory. Baseline Pod Security refuses that.
  parameters:
    - name: SECONDS
      description: How long to record, from 1 to 120
      pattern: '[1-9][0-9]?|1[01][0-9]|120'
      default: '10'
  limits: {parallelism: 10, podTimeoutSeconds: 180}
  job:
    defaultTarget: true
    inherit: [Process]
    captureLogs: {tailBytes: 65536}
    template:
      ephemeralContainers:
        - name: python-profile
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
              # shellcheck disable=SC3028 # SECONDS is the parameter. bash would count it up.
              seconds=$SECONDS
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
              pythons=$(for process in $processes; do ! grep -sqE '/(lib)?python[0-9][^/]*$' "$process/maps" || echo "${process##*/}"; done)
              [ -n "$pythons" ] || { echo "no Python process runs in this container" >&2; exit 1; }
              base_mib=$((16 + 16 * $(echo "$pythons" | wc -l) + $(echo "$processes" | wc -l) / 16))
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
              # BEGIN parts/hottest-last.sh
              # Sorts folded stacks by their samples. A job keeps only the end of a log, and so loses the rarest stacks first.
              hottest_last() { awk '{print $NF, $0}' | sort -n | cut -d ' ' -f 2-; }
              # END
              # With --subprocesses, py-spy would pass over a process that it cannot read, and say nothing.
              for pid in $pythons; do
                said=$(py-spy dump --nonblocking --pid "$pid" 2>&1 || py-spy dump --nonblocking --pid "$pid" 2>&1) && continue
                grep -qs . "/proc/$pid/maps" || continue
                printf '%s\n' "$said" "$(py-spy --version) cannot read process $pid. It may be too new for it: Python 3.14 takes 0.4.2." >&2
                exit 1
              done
              # Prints the first of the process's ancestors that is in this container, or else the process.
              oldest() {
                parent=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$1/status" 2>/dev/null)
                if printf '%s\n' "$processes" | grep -qx "/proc/$parent"; then oldest "$parent"; elif [ -n "$parent" ]; then echo "$1"; fi
              }
              # py-spy stops early once no Python process is left, as between two runs of a worker.
              record_one() {
                end=$(($(date +%s) + seconds)) left=$seconds outcome=ejob-failed
                while [ "$left" -gt 0 ] && [ -d "/proc/$1" ]; do
                  # It prints its progress on standard output, so the stacks take another way. It writes no file.
                  if py-spy record --pid "$1" --subprocesses --duration "$left" --rate 100 --nonblocking --nolineno \
                    --format raw --output /dev/fd/3 3>&1 >/dev/null 2>&1; then outcome=; else sleep 0.2; fi
                  left=$((end - $(date +%s)))
                done
                # A process that has ended is no failure.
                [ ! -d "/proc/$1" ] || echo "$outcome"
              }
              # Records these processes and their descendants at the same time, and prints their stacks one after the other.
              record() {
                [ "$#" -gt 0 ] || return 0
                pid=$1
                shift
                record "$@" | {
                  own=$(record_one "$pid")
                  cat
                  printf '%s\n' "$own"
                }
              }
              # shellcheck disable=SC2046
              recorded=$(record $(for pid in $pythons; do oldest "$pid"; done | sort -u))
              if printf '%s\n' "$recorded" | grep -qx ejob-failed; then
                echo "py-spy could not record every Python process" >&2
                exit 1
              fi
              # Each stack begins with frames such as 'process 7:"COMMAND LINE";', which differ from pod to pod and may hold secrets.
              stacks=$(printf '%s\n' "$recorded" | sed -n 's/.*";\(.*) [0-9][0-9]*\)$/\1/p' |
                awk '{count = $NF; sub(/ [0-9]+$/, ""); sum[$0] += count} END {for (stack in sum) print stack, sum[stack]}')
              [ -n "$stacks" ] || { echo "no thread ran Python code during the recording" >&2; exit 0; }
              printf '%s\n' "$stacks" | hottest_last
