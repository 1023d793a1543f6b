---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: capture
spec:
  description: |
    What is on the wire? Counts packets by peer; exec --output-dir gets files for tcpdump -r
    It ends after 100000 packets. Only the files have the packets' content, but a filter can test for it.
    Privileges: root with NET_RAW, and SETGID, which tcpdump asks for. Baseline Pod Security refuses NET_RAW.
  parameters:
    - name: FILTER
      description: A filter as tcpdump takes it, such as port 5432. Empty is all packets
      pattern: '[A-Za-z0-9 .:/()!&|<>=+\[\]-]*'
      default: ''
    - name: SECONDS
      description: How long to capture, from 1 to 120
      pattern: '[1-9][0-9]?|1[01][0-9]|120'
      default: '10'
  limits: {parallelism: 20, podTimeoutSeconds: 150}
  job:
    captureLogs: {tailBytes: 16384}
    template:
      ephemeralContainers:
        - name: capture
          image: nicolaka/netshoot:v0.13
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_RAW, SETGID]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              # shellcheck disable=SC3028 # SECONDS is the parameter, and not bash's clock.
              set -- timeout "$SECONDS" tcpdump -Z root -i any -p -n -c 100000
              if [ "${EJOB_OUTPUT-}" = file ]; then
                "$@" -U -w - -- "$FILTER" || [ "$?" = 124 ]
                exit
              fi
              { "$@" -l -q -t -s 128 -- "$FILTER" 2>&1; echo "ended $?"; } | awk '
                function port(end) {sub(/:$/, "", end); sub(/.*\./, "", end); return end + 0}
                function host(end) {sub(/:$/, "", end); if (has_ports) sub(/\.[0-9]+$/, "", end); return end}
                $3 ~ /^IP6?$/ {
                  has_ports = $7 == "tcp" || $7 == "UDP,"
                  kind = tolower($7)
                  sub(/,$/, "", kind)
                  # The lower port is taken to be that of the server.
                  if (has_ports) kind = kind " port " (port($4) < port($6) ? port($4) : port($6))
                  count[($2 == "Out" ? "to " host($6) : "from " host($4)) ", " kind]++
                  next
                }
                $2 ~ /^(In|Out|B|M|P)$/ {count["of other protocols"]++; next}
                $1 == "ended" {code = $2; next}
                $1 > 0 && /dropped by/ || /^100000 packets captured/ {gaps = gaps "incomplete: " $0 "\n"}
                /^tcpdump: / {said = $0}
                END {
                  if (code != 0 && code != 124) {print said == "" ? "tcpdump has failed with code " code : said; exit 1}
                  for (flow in count) print count[flow], "packets", flow | "sort -k 3"
                  close("sort -k 3")
                  printf "%s", gaps
                }'
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: checksum
spec:
  description: |
    Whose config has drifted? Prints the SHA-256 of one of the app's files
    Whoever can guess a short file's content can confirm it by this.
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
              # Where the pod does not say who the app runs as, this starts as root, and becomes that user.
              [ -d "$TARGET_ROOT/." ] ||
                exec nsenter -S "$(stat -c %u "/proc/$TARGET_PID")" -G "$(stat -c %g "/proc/$TARGET_PID")" sh -c "$0"
              eval "$0"
            - |
              cd "$TARGET_ROOT/" || exit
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
              [ "$links" -le 40 ] && [ -f ".$path" ] || { echo "$FILE is not a file that the app can reach" >&2; exit 1; }
              sum=$(sha256sum <".$path") || exit
              echo "${sum%% *}  $FILE"
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: connections
spec:
  description: |
    Who talks to what? Counts the pod's TCP connections by peer and state
    Privileges: none. It runs as nobody, and sees only the pod's network.
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    captureLogs: {tailBytes: 16384}
    template:
      ephemeralContainers:
        - name: connections
          image: busybox:1.37
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              sockets=$(netstat -tan 2>&1) || { printf '%s\n' "$sockets" >&2; exit 1; }
              # The client's port differs each time, so it is left out.
              echo "$sockets" | sed 's/::ffff://g' | awk '
                function port(address) {sub(/.*:/, "", address); return address}
                function host(address) {sub(/:[^:]*$/, "", address); return address}
                $1 !~ /^tcp/ {next}
                $6 == "LISTEN" {listens[port($4)]; print "LISTEN on port " port($4); next}
                {own[NR] = $4; peer[NR] = $5; state[NR] = $6}
                END {
                  for (i in own)
                    print state[i], (port(own[i]) in listens) ? "from " host(peer[i]) " on port " port(own[i]) : "to " peer[i]
                }' | sort | uniq -c | sed 's/^ *//'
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
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: dns
spec:
  description: |
    Which pods cannot resolve a name? Looks it up by the pod's hosts file and search list
    Privileges: none. It runs as nobody, and sees only the pod's network.
  parameters:
    - name: HOST
      description: A host name
      pattern: '[A-Za-z0-9_.-]{1,253}'
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: dns
          image: busybox:1.37
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              addresses=$(sed 's/#.*//' /etc/hosts | awk '{for (i = 2; i <= NF; i++) if ($i == ENVIRON["HOST"]) print $1}' | sort -u)
              [ -z "$addresses" ] || { echo "$HOST is in /etc/hosts:"; echo "$addresses"; exit; }
              # These are the names that a resolver tries, in its order. nslookup has rules of its own.
              names=$(awk '
                $1 == "search" {count = split($0, domains)}
                $1 == "options" && match($0, /ndots:[0-9]+/) {ndots = substr($0, RSTART + 6, RLENGTH - 6)}
                END {
                  host = ENVIRON["HOST"]
                  if (host ~ /\.$/) {print host; exit}
                  as_it_is = gsub(/\./, ".", host) >= (ndots == "" ? 1 : ndots + 0)
                  if (as_it_is) print host "."
                  for (i = 2; i <= count; i++) {sub(/\.$/, "", domains[i]); if (domains[i] != "") print host "." domains[i] "."}
                  if (!as_it_is) print host "."
                }' /etc/resolv.conf)
              for name in $names; do
                said=$(nslookup "$name" 2>&1)
                addresses=$(echo "$said" | awk '/^Name:/ {named = 1} named && /^Address/ {print $2}' | sort -u)
                [ -z "$addresses" ] || { echo "$name"; echo "$addresses"; exit; }
                case $said in *'server can'*'find'* | *'No answer'*) ;; *) echo "no name server has answered for $name"; exit 1 ;; esac
              done
              echo "$HOST is not found: ${said##*: }"
              exit 1
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: find-file
spec:
  description: |
    Is this library anywhere? Lists the app's files of a name, in its volumes too
    It names the folders that the app may not read, and does not look into archives.
    Privileges: the app's own user and capabilities, to read its files.
  parameters:
    - name: NAME
      description: A file name, in which * and ? are wildcards
      pattern: '[A-Za-z0-9 ._+@*?-]{1,255}'
  limits: {parallelism: 10, podTimeoutSeconds: 300}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {tailBytes: 16384}
    template:
      ephemeralContainers:
        - name: find-file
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
              found=$(find . \( -path ./proc -o -path ./sys \) -prune -o -name "$NAME" -print 2>&1)
              [ "$?" -le 1 ] || { echo "$found"; exit 1; }
              # The folder of a ConfigMap or Secret has the time in its name.
              printf '%s\n' "$found" |
                sed '/^$/d; s|/\.\.[0-9_.]*/|/..data/|; s|^find: \.\(.*\): \(.*\)|not searched (\2): \1|; s|^\./|/|' | sort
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
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: memory
spec:
  description: |
    Who is leaking memory? Sums what the app's processes have resident. It suits --top
    Pages that they share count once for each.
    Privileges: none. It runs as nobody, and sees the app's processes.
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process]
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: memory
          image: busybox:1.37
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              # The app's processes are those in its container's cgroup, or below it.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              [ -n "$app" ] || { echo "the app's cgroup is not of a known form" >&2; exit 1; }
              for process in /proc/[0-9]*; do
                grep -qsF -e "$app" "$process/cgroup" && cat "$process/status"
              done 2>/dev/null | awk '
                /^VmRSS:/ {resident += $2; processes++}
                /^RssAnon:/ {anonymous += $2}
                END {
                  if (!processes) {print "no process of the app can be seen"; exit 1}
                  printf "%.0f KiB resident, %.0f KiB anonymous, processes: %d\n", resident, anonymous, processes
                }'
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: open-files
spec:
  description: |
    Who is leaking files or sockets? Counts the app's file descriptors. It suits --top
    Privileges: the app's own user and capabilities, to read its files.
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: open-files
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
              # The app's processes are those in its container's cgroup, or below it.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              [ -n "$app" ] || { echo "the app's cgroup is not of a known form" >&2; exit 1; }
              for process in /proc/[0-9]*; do
                grep -qsF -e "$app" "$process/cgroup" || continue
                # A descriptor may close meanwhile, and a process that has ended has none.
                ls -l "$process/fd" || [ -r "$process/fd" ] || ! grep -q '^VmRSS:' "$process/status" || echo hidden
              done 2>/dev/null | awk '
                /^l/ {all++}
                / -> socket:/ {sockets++}
                / -> pipe:/ {pipes++}
                /^l/ && !/ -> / {unread++}
                /^hidden$/ {hidden++}
                END {
                  printf "%d open: %d sockets, %d pipes, %d other", all, sockets, pipes, all - sockets - pipes - unread
                  print unread ? ", " unread " whose kind the app may not read" : ""
                  if (hidden) {print "that leaves out " hidden " processes of another user"; exit 1}
                }'
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: processes
spec:
  description: |
    What runs in the app's container? Counts its processes by user and command line
    A command line may hold a secret.
    Privileges: none. It runs as nobody, and sees the app's processes.
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process]
    captureLogs: {tailBytes: 16384}
    template:
      ephemeralContainers:
        - name: processes
          image: busybox:1.37
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              # The app's processes are those in its container's cgroup, or below it.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              [ -n "$app" ] || { echo "the app's cgroup is not of a known form" >&2; exit 1; }
              for process in /proc/[0-9]*; do
                grep -qsF -e "$app" "$process/cgroup" || continue
                user=$(awk '/^Uid:/ {print $3}' "$process/status") || continue
                line=$(tr '\0\n' '  ' <"$process/cmdline")
                printf 'as user %s: %s\n' "$user" "${line:-[$(cat "$process/comm")] (defunct)}"
              done 2>/dev/null | sed 's/ *$//' | sort | uniq -c | sed 's/^ *//' | grep . ||
                { echo "no process of the app can be seen" >&2; exit 1; }
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: python-stacks
spec:
  description: |
    What is Python doing? Prints each thread's stack with py-spy, which does not pause it
    py-spy has no image of its own: build recipes/py-spy.Dockerfile.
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
              dump=''
              # The app's processes are those in its container's cgroup, or below it.
              app=$(sed -nE 's/^([0-9]+:(pids)?:.*[0-9a-f]{64}).*/\1/p' "/proc/$TARGET_PID/cgroup" | head -n 1)
              [ -n "$app" ] || { echo "the app's cgroup is not of a known form" >&2; exit 1; }
              for process in /proc/[0-9]*; do
                grep -qsF -e "$app" "$process/cgroup" || continue
                grep -qsE '/(lib)?python[0-9][^/]*$' "$process/maps" || continue
                dump=$(py-spy dump --nonblocking --pid "${process##*/}" 2>&1) || { printf '%s\n' "$dump" >&2; exit 1; }
                printf '%s\n' "$dump" | sed '/^Process [0-9]*:/d; /^$/d; s/^Thread [0-9A-Fx]* /Thread /'
              done
              [ -n "$dump" ] || { echo "no Python process runs in this container" >&2; exit 1; }
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: reach
spec:
  description: |
    Which pods cannot get to a dependency? Opens a TCP connection, and sends nothing
    Its users can scan whatever the pod can reach. Under a service mesh it may reach only the proxy.
    Privileges: none. It runs as nobody, and sees only the pod's network.
  parameters:
    - name: HOST
      description: A host name or an IP address
      pattern: '[A-Za-z0-9_.:-]{1,253}'
    - name: PORT
      description: A port, from 1 to 65535
      pattern: '[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]'
  limits: {parallelism: 20, podTimeoutSeconds: 60}
  job:
    captureLogs: {}
    template:
      ephemeralContainers:
        - name: reach
          image: busybox:1.37
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              if said=$(nc -w 5 "$HOST" "$PORT" -e true 2>&1); then
                echo "$HOST port $PORT is reached"
              else
                echo "$HOST port $PORT is not reached${said:+: ${said##*: }}"
                exit 1
              fi
