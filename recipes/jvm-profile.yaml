---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: jvm-profile
spec:
  description: |
    Where does the JVM's CPU time go? Records with Flight Recorder, for -o flamegraph
    It is for HotSpot from Java 11, with the module jdk.jfr and a writable /tmp. The app's image needs no JDK.
    It samples threads that run Java code, 100 times a second, and keeps the innermost 64 frames. Other CPU time is shown in brackets.
    Memory: 160 MiB. Some of that stays in the JVM from its first recording on. It refuses an app that has less left.
    Privileges: the app's own user and capabilities, as a JVM answers only to that user.
  parameters:
    - name: SECONDS
      description: How long to record, from 1 to 120
      pattern: '[1-9][0-9]?|1[01][0-9]|120'
      default: '10'
  limits: {parallelism: 10, podTimeoutSeconds: 300}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {tailBytes: 65536}
    template:
      ephemeralContainers:
        - name: jvm-profile
          image: eclipse-temurin:21-jdk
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
              # shellcheck disable=SC3028 # SECONDS is the parameter. bash would count it up.
              seconds=$SECONDS base_mib=160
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
              # BEGIN parts/hottest-last.sh
              # Sorts folded stacks by their samples. A job keeps only the end of a log, and so loses the rarest stacks first.
              hottest_last() { awk '{print $NF, $0}' | sort -n | cut -d ' ' -f 2-; }
              # END
              command -v jfr >/dev/null || { echo "this recipe's image needs the jfr tool of a JDK" >&2; exit 1; }
              attach "$(for process in $jvms; do echo "$(awk '/^VmRSS:/ {print $2}' "$process/status") $process"; done | sort -n | sed -n '$s/.* //p')"
              [ "$jvms" = "/proc/$pid" ] || echo "several JVMs run here, and only the largest was recorded" >&2
              # This is what jcmd sends. The first line of the answer is a code, and the rest is text.
              jcmd() {
                perl -MSocket -e '
                  ($socket, $command) = @ARGV;
                  socket(JVM, AF_UNIX, SOCK_STREAM, 0) and connect(JVM, pack_sockaddr_un($socket)) or die "the JVM does not answer: $!\n";
                  syswrite JVM, "1\0jcmd\0$command\0\0\0";
                  <JVM>;
                  print while <JVM>;
                ' "$socket" "$1" 2>&1
              }
              # Flight Recorder ends the JVM if it cannot write its files.
              for place in /tmp "$(jcmd VM.system_properties | sed -n 's/^java\.io\.tmpdir=//p')"; do
                case $place in /*) path=$root$place ;; *) path=/proc/$pid/cwd/$place ;; esac
                if ! stat -f -c '%a %S' "$path/" | awk '{has_room = $1 * $2 >= 32 * 1048576} END {exit !has_room}'; then
                  echo "not run: this needs 32 MiB free in the app's $place, and a JVM ends if Flight Recorder fills that" >&2
                  exit 1
                fi
              done
              # Its classes take some 4 MiB of metaspace.
              most=$(jcmd VM.flags | sed -n 's/.*-XX:MaxMetaspaceSize=\([0-9]*\).*/\1/p')
              if [ -n "$most" ] && ! { jcmd GC.heap_info; jcmd 'VM.metaspace basic'; } | sed -n 's/^ *Metaspace .*committed \([0-9]*\)K.*/\1/p' |
                awk -v most="$most" '{has_room = most - $1 * 1024 >= 16 * 1048576} END {exit !has_room}'; then
                echo "not run: this needs 16 MiB of metaspace, and the JVM may have less than that left under -XX:MaxMetaspaceSize" >&2
                exit 1
              fi
              name=ejob-$(cat /proc/sys/kernel/random/uuid)
              folder=/tmp/$name
              list_repositories() { find "$root/tmp/" -maxdepth 1 -type d -name "2*_$pid"; }
              had_repository=$(list_repositories)
              clean_up() {
                trap '' HUP INT TERM PIPE
                jcmd "JFR.stop name=$name" >/dev/null
                rm -rf "${root:?}$folder"
                # Flight Recorder leaves an empty folder of its own, and makes it again when it needs it.
                [ -n "$had_repository" ] || list_repositories | xargs -r rmdir 2>/dev/null
              }
              trap clean_up EXIT
              trap 'exit 143' HUP INT TERM PIPE
              # Prints the CPU time so far of the whole JVM, of its compilers and of its garbage collector, in hundredths of a second.
              cpu_times() {
                cat "/proc/$pid/stat" "/proc/$pid"/task/*/stat 2>/dev/null | awk '
                  {name = $0; sub(/.*\) /, ""); time = $12 + $13}
                  NR == 1 {all = time; next}
                  name ~ /\((C1|C2|JVMCI) / {compilers += time}
                  name ~ /\((GC |G1 |ParGC|Z[A-Z]|X[A-Z]|Shenandoah|VM Thread)/ {collector += time}
                  END {print all, compilers + 0, collector + 0}'
              }
              mkdir -m 700 "$root$folder" || exit
              # The usual settings would also record the app's variables and arguments.
              echo '<configuration version="2.0"><event name="jdk.ExecutionSample">
                <setting name="enabled">true</setting><setting name="period">10 ms</setting>
              </event></configuration>' >"$root$folder/samples.jfc"
              # If this container is killed, the recording ends by itself, and goes nowhere.
              said=$(jcmd "JFR.start name=$name settings=$folder/samples.jfc duration=$((seconds + 30))s filename=/dev/null")
              rm -r "${root:?}$folder"
              case $said in *'Started recording'*) ;; *) echo "the JVM has not started a recording: $said" >&2; exit 1 ;; esac
              before=$(cpu_times)
              sleep "$seconds"
              after=$(cpu_times)
              mkdir -m 700 "$root$folder" || exit
              said=$(jcmd "JFR.stop name=$name filename=$folder/samples.jfr")
              [ -s "$root$folder/samples.jfr" ] || { echo "the JVM has not written its recording: $said" >&2; exit 1; }
              unset JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS
              stacks=$({
                jfr -J-Xmx48m -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 -J-XX:-UsePerfData \
                  print --events jdk.ExecutionSample --stack-depth 2048 "$root$folder/samples.jfr"
                echo "ended $?"
              } | awk -v times="$before $after" '
                function add(name, time) {if (time > 0) {print name, time; samples += time}}
                /^ended [0-9]+$/ {code = $2}
                /^  \]/ {if (stack != "") count[stack]++; is_in_stack = 0}
                is_in_stack {
                  sub(/^ +/, ""); sub(/\(.*/, "")
                  # The name of a lambda has a number and an address, which differ from pod to pod.
                  sub(/\$\$Lambda.*\./, "$Lambda.")
                  stack = ($0 == "..." ? "[outer frames]" : $0) (stack == "" ? "" : ";" stack)
                }
                /^  stackTrace = \[/ {is_in_stack = 1; stack = ""}
                END {
                  for (stack in count) add(stack, count[stack])
                  # Flight Recorder has no samples of these. A hundredth of a second counts as one.
                  split(times, time, " ")
                  add("[JIT compiler]", time[5] - time[2])
                  add("[garbage collector]", time[6] - time[3])
                  add("[native code, the kernel, or not sampled]", time[4] - time[1] - samples)
                  exit code != "0"
                }
              ') || { echo "jfr could not read the recording" >&2; exit 1; }
              [ -n "$stacks" ] || { echo "the JVM used no CPU time during the recording" >&2; exit 0; }
              printf '%s\n' "$stacks" | hottest_last
