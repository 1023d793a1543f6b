---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: jvm-heap
spec:
  description: |
    What fills the JVM's heap? Keeps a dump of its live objects as the file heap.hprof.gz
    The JVM stands still meanwhile, for about 10 s a GiB. That may trip a liveness probe, and the dump is then lost.
    The dump holds every secret that the app has. It is for HotSpot, and the app's image needs no JDK and no shell.
    A JVM that cannot compress, such as Java 8, leaves heap.hprof. It refuses if the dump might get the pod evicted.
    Memory: 32 MiB, mostly in the JVM. It refuses an app that has less left under its limit.
    Privileges: the app's own user and capabilities, as a JVM answers only to that user.
  # A pause that is too long for one pod is too long for all, so a job cannot go through a whole Deployment.
  limits: {parallelism: 1, replicas: 2, podTimeoutSeconds: 900}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {}
    files: {maxBytes: 32Gi}
    template:
      ephemeralContainers:
        - name: jvm-heap
          image: debian:12-slim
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
              base_mib=32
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
              # BEGIN parts/attach-to-jvm.sh
              is_jvm() {
                grep -qs '/libjvm\.so' "$1/maps" && return
                # A program that has file capabilities hides its maps even from its own user, but not its threads' names.
                [ ! -d "$1/root/." ] && [ "$(stat -c %u "$1" 2>/dev/null)" = "$(id -u)" ] && grep -qsx 'VM Thread' "$1"/task/*/comm
              }
              jvms=$(for process in $processes; do ! is_jvm "$process" || echo "$process"; done)
              if [ -z "$jvms" ] && [ -d "$TARGET_ROOT/." ]; then
                echo "no JVM runs in this container as the app's user" >&2
                exit 1
              elif [ -z "$jvms" ]; then
                echo "no JVM can be seen: the app's files are closed even to its own user, as when its program has file capabilities." >&2
                echo "A copy of this recipe can look, if its securityContext has runAsUser: 0 and adds SYS_PTRACE." >&2
                exit 1
              fi
              # Sets pid, root and socket for the JVM whose folder in /proc is $1, or exits.
              attach() {
                pid=${1##*/} root=$1/root
                # OpenJ9 would answer SIGQUIT with a javacore file in the app's folder.
                if grep -qs /libj9vm "$1/maps"; then
                  echo "this JVM is OpenJ9, which this recipe cannot ask. If the app's image has jcmd, that can dump its threads:" >&2
                  echo "kubectl exec POD -c CONTAINER -- jcmd $pid Thread.print" >&2
                  exit 1
                fi
                [ -d "$root/." ] || root=$TARGET_ROOT
                if [ ! -d "$root/." ]; then
                  echo "the JVM's files are closed even to its own user, as when java has file capabilities such as cap_net_bind_service." >&2
                  echo "This makes it print its threads to its own log: kubectl exec POD -c CONTAINER -- sh -c 'kill -QUIT $pid'" >&2
                  echo "From Java 11, a copy of this recipe can ask it too, if its securityContext has runAsUser: 0 and adds SYS_PTRACE." >&2
                  exit 1
                fi
                socket=$root/tmp/.java_pid$pid
                [ ! -S "$socket" ] || return 0
                # A JVM opens it on SIGQUIT if it finds this file. That signal would end one that does not catch it.
                request=$root/tmp/.attach_pid$pid
                trap 'rm -f "$request"; exit 143' TERM
                grep -q '^SigCgt:.*[4567cdef]$' "$1/status" && touch "$request" && kill -QUIT "$pid" &&
                  for _ in $(seq 100); do [ -S "$socket" ] || sleep 0.1; done
                rm -f "$request"
                trap - TERM
                [ -S "$socket" ] || { echo "the JVM takes no requests: it is starting, its /tmp is read-only, or they are turned off" >&2; exit 1; }
              }
              # END
              # A dump is seldom larger than the memory that its JVM has touched. All sizes here are in KiB.
              most=$(for process in $jvms; do cat "$process/status"; done | awk '/^RssAnon:/ {sum += $2} END {printf "%.0f", sum}')
              refuse() {
                echo "not run: the dump may take $((most / 1024)) MiB, and $1 $(($2 > 0 ? $2 / 1024 : 0)) MiB more" >&2
                exit 1
              }
              # By default the kubelet evicts pods once less than 15% is free where the containers' layers are.
              room=$(stat -f -c '%a %b %S' "$EJOB_FILES" | awk '{printf "%.0f", ($1 - $2 * 0.15) * $3 / 1024}')
              [ "$most" -le "$room" ] || refuse "the node's disk would be short enough for evictions after" "$room"
              if [ -n "${EJOB_STORAGE_LIMIT-}" ]; then
                # The pod is charged for what the app has written since it started, for its emptyDirs, and for its logs, of up to 50 MiB.
                used=$({
                  find "$TARGET_ROOT/" -xdev -type f -cnewer "$TARGET_ROOT/etc/hostname" -printf '%k\n'
                  awk '$4 ~ /kubernetes\.io~empty-dir/ {print $5}' "/proc/$TARGET_PID/mountinfo" | while read -r mount; do du -skx "$TARGET_ROOT$mount"; done
                } 2>/dev/null | awk '{sum += $1} END {printf "%.0f", sum + 50 * 1024}')
                room=$((EJOB_STORAGE_LIMIT / 1024 - used))
                [ "$most" -le "$room" ] || refuse 'the pod would be evicted for its limit on ephemeral-storage after' "$room"
              fi

              # Prints the JVM's answer to a command of jcmd's.
              ask() {
                perl -MSocket -e '
                  ($socket, $command) = @ARGV;
                  socket(JVM, AF_UNIX, SOCK_STREAM, 0) and connect(JVM, pack_sockaddr_un($socket)) or die "the JVM takes no request: $!\n";
                  syswrite JVM, "1\0jcmd\0$command\0\0\0";
                  <JVM>;
                  print while <JVM>;
                ' "$socket" "$1" 2>&1
              }
              echo 'The JVM stands still while it dumps, which may trip a liveness probe.'
              for process in $jvms; do
                attach "$process"
                name=heap.hprof option=
                [ "$jvms" = "$process" ] || name=heap-$pid.hprof
                case $(ask 'help GC.heap_dump') in *-gz*) name=$name.gz option=-gz=1 ;; esac
                # Half a dump would pass for a whole one.
                trap 'rm -f "$EJOB_FILES"/unfinished*' EXIT
                trap 'exit 143' TERM
                # The JVM writes straight into this container, so nothing is left among the app's files.
                said=$(ask "GC.heap_dump $option /proc/$$/root$EJOB_FILES/unfinished")
                case $said in
                  *'Heap dump file created'*) chmod 644 "$EJOB_FILES/unfinished" && mv "$EJOB_FILES/unfinished" "$EJOB_FILES/$name" || exit ;;
                  *) echo "the JVM has given no dump: $said" >&2; exit 1 ;;
                esac
              done
