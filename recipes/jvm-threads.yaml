---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: jvm-threads
spec:
  description: |
    What is the JVM doing? Counts its threads by stack; exec --output-dir gets the dump as it is
    It is for HotSpot, which pauses for a moment and needs a writable /tmp. The app's image needs no JDK.
    Privileges: the app's own user and capabilities, as a JVM answers only to that user.
  limits: {parallelism: 5, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {tailBytes: 65536}
    template:
      ephemeralContainers:
        - name: jvm-threads
          image: debian:12-slim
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
              dump=''
              # The app's processes are those in its container's cgroup, or below it.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              [ -n "$app" ] || { echo "the app's cgroup is not of a known form" >&2; exit 1; }
              for process in /proc/[0-9]*; do
                grep -qsF -e "$app" "$process/cgroup" || continue
                grep -qs '/libjvm\.so' "$process/maps" || continue
                pid=${process##*/}
                socket=$process/root/tmp/.java_pid$pid
                if [ ! -S "$socket" ]; then
                  # A JVM opens it on SIGQUIT if it finds this file. That signal would end one that does not catch it.
                  request=$process/root/tmp/.attach_pid$pid
                  grep -q '^SigCgt:.*[4567cdef]$' "$process/status" && touch "$request" && kill -QUIT "$pid" &&
                    for _ in $(seq 100); do [ -S "$socket" ] || sleep 0.1; done
                  rm -f "$request"
                  [ -S "$socket" ] || { echo "the JVM takes no requests: it is starting, or they are turned off" >&2; exit 1; }
                fi
                # This is what jstack sends. Many releases of that cannot reach a JVM in another container.
                dump=$(printf '%s\0' 1 threaddump '' '' '' |
                  perl -MIO::Socket::UNIX -e '$jvm = IO::Socket::UNIX->new(shift) or die "$!\n"; print $jvm <STDIN>; print <$jvm>' "$socket")
                case $dump in 0*'Full thread dump'*) dump=${dump#0?} ;; *) echo "the JVM has given no dump: $dump" >&2; exit 1 ;; esac
                if [ "${EJOB_OUTPUT-}" = file ]; then printf '%s\n' "$dump"; continue; fi
                printf '%s\n' "$dump" |
                  sed '/^Found one Java-level deadlock/,$d; s/ <0x[0-9a-f]*>//; s|/0x[0-9a-f]*||; /^"/ {s/" .*/"/; s/[0-9][0-9]*/N/g;}' |
                  awk 'BEGIN {RS = ""} /\tat / {gsub(/\n/, "\001"); print}' | sort | uniq -c | sed 's/^ *//' | tr '\001' '\n'
                printf '%s\n' "$dump" | sed -n '/^Found one Java-level deadlock/,$p'
              done
              [ -n "$dump" ] || { echo "no JVM runs in this container as the app's user" >&2; exit 1; }
