---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: capture-file
spec:
  description: |
    What exactly is on the wire? Keeps the packets as the file capture.pcap, for tcpdump -r or Wireshark
    It ends after 100000 packets, or at 256 MiB or half the pod's limit on ephemeral-storage. The file has the packets' content, and so any secret that is not encrypted.
    Memory: 6 MiB.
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
    captureLogs: {}
    files: {maxBytes: 256Mi}
    template:
      ephemeralContainers:
        - name: capture
          image: nicolaka/netshoot:v0.13
          securityContext:
            runAsUser: 0
            # tcpdump gives the file to root's group, and has no CHOWN for that.
            runAsGroup: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_RAW, SETGID]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              # BEGIN parts/choose-tcpdump.sh
              # shellcheck disable=SC3028 # SECONDS is the parameter, and not bash's clock.
              set -- timeout "$SECONDS" tcpdump -Z root -i any -p -n -c 100000
              # END
              # The limit on a file's size ends tcpdump before it can get the pod evicted. It is in blocks of 512 bytes.
              blocks=$((${EJOB_STORAGE_LIMIT:-536870912} / 1024))
              [ "$blocks" -le 524288 ] || blocks=524288
              # shellcheck disable=SC3045
              said=$({ ulimit -f "$blocks"; ulimit -c 0; "$@" -U -w "$EJOB_FILES/capture.pcap" -- "$FILTER"; } 2>&1)
              case $? in
                0 | 124) ;;
                153) echo "incomplete: the file has reached $((blocks / 2048)) MiB, and its last packet is cut" ;;
                *) rm -f "$EJOB_FILES/capture.pcap"; echo "$said" >&2; exit 1 ;;
              esac
              printf '%s\n' "$said" | awk '$1 > 0 && /dropped by/ || /^100000 packets captured/ {print "incomplete: " $0} /^0 packets captured/'
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: capture
spec:
  description: |
    What is on the wire? Counts packets by peer; exec --output-dir gets files for tcpdump -r
    It ends after 100000 packets. Only the files have the packets' content, but a filter can test for it.
    Memory: 6 MiB, with 9,000 peers.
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
              # BEGIN parts/choose-tcpdump.sh
              # shellcheck disable=SC3028 # SECONDS is the parameter, and not bash's clock.
              set -- timeout "$SECONDS" tcpdump -Z root -i any -p -n -c 100000
              # END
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
    Memory: 6 MiB, for a file of any size.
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
              [ "$links" -le 40 ] && [ -f ".$path" ] || { echo "$FILE is not a file that the app's user and main group can reach" >&2; exit 1; }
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
    Memory: 6 MiB, with 9,000 peers.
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
              listening=$(netstat -tln 2>&1) || { printf '%s\n' "$listening" >&2; exit 1; }
              # The client's port differs each time, so it is left out.
              { echo "$listening"; netstat -tn 2>/dev/null; echo "ended $?"; } | sed 's/::ffff://g' | awk '
                function port(address) {sub(/.*:/, "", address); return address}
                function host(address) {sub(/:[^:]*$/, "", address); return address}
                $1 == "ended" {code = $2}
                $1 !~ /^tcp/ {next}
                $6 == "LISTEN" {listens[port($4)]; count["LISTEN on port " port($4)]++; next}
                {count[$6 ((port($4) in listens) ? " from " host($5) " on port " port($4) : " to " $5)]++}
                END {
                  if (code != "0") {print "netstat has failed with code " code; exit 1}
                  for (kind in count) print count[kind], kind | "sort -k 2"
                  exit close("sort -k 2") != 0
                }'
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
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: dns
spec:
  description: |
    Which pods cannot resolve a name? Looks it up by the pod's hosts file and search list
    Memory: 6 MiB.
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
    Memory: 6 MiB, with 200,000 files that match.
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
              # The folder of a ConfigMap or Secret has the time in its name.
              { find . \( -path ./proc -o -path ./sys \) -prune -o -name "$NAME" -print 2>&1; echo "ended $?"; } |
                sed '/^$/d; s|/\.\.[0-9_.]*/|/..data/|; s|^find: \.\(.*\): \(.*\)|not searched (\2): \1|; s|^\./|/|' | awk '
                  /^ended [0-9]+$/ {code = $2; next}
                  # sort holds all its lines in memory, so the rest come as they are found.
                  NR <= 10000 {print | "sort"; next}
                  !sorted++ {close("sort")}
                  {print}
                  END {close("sort"); exit code == "" || code > 1}'
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: go-profile
spec:
  description: |
    Where does a Go program's time or memory go? Keeps a profile from its pprof port, for go tool pprof
    The app must serve net/http/pprof over plain HTTP. Its users can ask for /debug/pprof on any of the pod's own ports.
    Memory: 6 MiB.
    Privileges: none. It runs as nobody, and sees only the pod's network.
  parameters:
    - name: PORT
      description: The port on localhost that serves /debug/pprof
      pattern: '[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]'
      default: '6060'
    - name: KIND
      description: cpu, heap, allocs, goroutine, block, mutex or threadcreate
      pattern: cpu|heap|allocs|goroutine|block|mutex|threadcreate
      default: cpu
    - name: SECONDS
      description: How long to profile for cpu, from 1 to 120. The other kinds are taken at once
      pattern: '[1-9][0-9]?|1[01][0-9]|120'
      default: '10'
  limits: {parallelism: 10, podTimeoutSeconds: 180}
  job:
    captureLogs: {}
    files: {maxBytes: 256Mi}
    template:
      ephemeralContainers:
        - name: go-profile
          image: busybox:1.37
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command:
            - sh
            - -c
            - |
              page=$KIND
              # shellcheck disable=SC3028 # SECONDS is the parameter, and not bash's clock.
              [ "$KIND" != cpu ] || page="profile?seconds=$SECONDS"
              # Half a profile would pass for a whole one.
              trap 'rm -f "$EJOB_FILES/unfinished"' EXIT
              trap 'exit 143' TERM
              fetch() { wget -q -Y off -O "$EJOB_FILES/unfinished" "http://$1:$PORT/debug/pprof/$page" 2>&1; }
              if ! said=$(fetch 127.0.0.1); then
                case $said in *refused*) fetch '[::1]' >/dev/null ;; *) false ;; esac || { echo "no profile from port $PORT: ${said#wget: }" >&2; exit 1; }
              fi
              # A profile is gzip, whose checksum also shows that all of it has come. Many servers answer any path with a page.
              gzip -t <"$EJOB_FILES/unfinished" 2>/dev/null || { echo "what port $PORT has answered is not a whole profile" >&2; exit 1; }
              mv "$EJOB_FILES/unfinished" "$EJOB_FILES/$KIND.pprof"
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
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: jvm-threads-file
spec:
  description: |
    What is each of the JVM's threads doing? Keeps the whole dump as the file threads.txt
    It is for HotSpot, which pauses for a moment and needs a writable /tmp. The app's image needs no JDK.
    Virtual threads are left out.
    Memory: 8 MiB, and 1 more for each 64 threads, mostly in the JVM. It refuses an app that has less left under its limit.
    Privileges: the app's own user and capabilities, as a JVM answers only to that user.
  limits: {parallelism: 5, podTimeoutSeconds: 60}
  job:
    defaultTarget: true
    inherit: [Process, SecurityContext]
    captureLogs: {}
    files: {maxBytes: 256Mi}
    template:
      ephemeralContainers:
        - name: jvm-threads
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
              export EJOB_OUTPUT=file
              # Half a dump would pass for a whole one.
              trap 'rm -f "$EJOB_FILES/unfinished"' EXIT
              trap 'exit 143' TERM
              (
              # BEGIN parts/print-jvm-threads.sh
              for process in $jvms; do
                attach "$process"
                perl -MSocket -e '
                  ($socket, $pid) = @ARGV;
                  socket(JVM, AF_UNIX, SOCK_STREAM, 0) and connect(JVM, pack_sockaddr_un($socket)) or die "the JVM has given no dump: $!\n";
                  # This is what jstack sends. Many releases of that cannot reach a JVM in another container.
                  syswrite JVM, "1\0threaddump\0\0\0\0";
                  # One thread is read at a time, and only the stacks that differ are kept.
                  $/ = "\n\n";
                  $heading = <JVM>;
                  $heading =~ s/\A0\n(?=.*Full thread dump)//s or die "the JVM has given no dump: $heading\n";
                  # Java 8 gives the version of HotSpot there, such as 25.402-b06.
                  $note = "Virtual threads, if the app has any, are left out. jcmd $pid Thread.dump_to_file FILE lists them.\n"
                    if $heading =~ /VM \((\d+)(?!\d|\.\d+-b)/ && $1 >= 19;
                  if ($ENV{EJOB_OUTPUT} eq "file") {
                    print $heading;
                    print while <JVM>;
                    print STDERR $note;
                    exit;
                  }
                  while (<JVM>) {
                    if ($deadlocks || /^Found one Java-level deadlock/m) {$deadlocks .= $_; next}
                    next unless /\tat /;
                    s/\A\n+|\n+\z| <0x[0-9a-f]*>|\/0x[0-9a-f]*//g;
                    ($name) = /^(".*?") /m;
                    # A thread that is blocked on a lock wakes now and then to look at it, so its CPU time creeps.
                    ($cpu) = /State: BLOCKED/ ? () : /( cpu=\S+)/;
                    s/^(".*?") .*/$1 =~ s{\d+}{N}gr/me;
                    s/virtual thread #\K\d+/N/;
                    $count{$_}++;
                    push @{$threads{$_}}, "$name$cpu" if $ENV{EJOB_OUTPUT} eq "samples";
                  }
                  for $stack (sort keys %count) {
                    if (!%threads) {print "$count{$stack} $stack\n"; next}
                    # Threads of the JVM itself idle for long. One that is stuck is blocked, or in code of the app.
                    next if $stack =~ /^"(Common-Cleaner|Finalizer|Reference Handler|JFR .*)"/ && $stack !~ /BLOCKED|\tat (?!java\.|jdk\.|sun\.)/;
                    # Samples are compared by paragraph. With its name and its CPU time, a thread is the same in two only if it
                    # has not run.
                    for $thread (@{$threads{$stack}}) {print $stack =~ s/^".*/$thread/mr, "\n\n"}
                  }
                  # The garbage collector moves the locks.
                  $deadlocks =~ s/ <0x[0-9a-f]*>| 0x[0-9a-f]*//g if %threads;
                  print $deadlocks =~ s/\n+\z/\n/r, $note;
                ' "$socket" "$pid" || exit 1
              done
              # END
              ) >"$EJOB_FILES/unfinished" || exit
              mv "$EJOB_FILES/unfinished" "$EJOB_FILES/threads.txt" || exit
              ! grep -q '^Found one Java-level deadlock' "$EJOB_FILES/threads.txt" || echo 'The dump shows a deadlock.'
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: jvm-threads
spec:
  description: |
    What is the JVM doing? Counts its threads by stack; exec --output-dir gets the dump as it is
    It is for HotSpot, which pauses for a moment and needs a writable /tmp. The app's image needs no JDK.
    Virtual threads are left out.
    Memory: 8 MiB, and 1 more for each 64 threads, mostly in the JVM. It refuses an app that has less left under its limit.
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
              # BEGIN parts/print-jvm-threads.sh
              for process in $jvms; do
                attach "$process"
                perl -MSocket -e '
                  ($socket, $pid) = @ARGV;
                  socket(JVM, AF_UNIX, SOCK_STREAM, 0) and connect(JVM, pack_sockaddr_un($socket)) or die "the JVM has given no dump: $!\n";
                  # This is what jstack sends. Many releases of that cannot reach a JVM in another container.
                  syswrite JVM, "1\0threaddump\0\0\0\0";
                  # One thread is read at a time, and only the stacks that differ are kept.
                  $/ = "\n\n";
                  $heading = <JVM>;
                  $heading =~ s/\A0\n(?=.*Full thread dump)//s or die "the JVM has given no dump: $heading\n";
                  # Java 8 gives the version of HotSpot there, such as 25.402-b06.
                  $note = "Virtual threads, if the app has any, are left out. jcmd $pid Thread.dump_to_file FILE lists them.\n"
                    if $heading =~ /VM \((\d+)(?!\d|\.\d+-b)/ && $1 >= 19;
                  if ($ENV{EJOB_OUTPUT} eq "file") {
                    print $heading;
                    print while <JVM>;
                    print STDERR $note;
                    exit;
                  }
                  while (<JVM>) {
                    if ($deadlocks || /^Found one Java-level deadlock/m) {$deadlocks .= $_; next}
                    next unless /\tat /;
                    s/\A\n+|\n+\z| <0x[0-9a-f]*>|\/0x[0-9a-f]*//g;
                    ($name) = /^(".*?") /m;
                    # A thread that is blocked on a lock wakes now and then to look at it, so its CPU time creeps.
                    ($cpu) = /State: BLOCKED/ ? () : /( cpu=\S+)/;
                    s/^(".*?") .*/$1 =~ s{\d+}{N}gr/me;
                    s/virtual thread #\K\d+/N/;
                    $count{$_}++;
                    push @{$threads{$_}}, "$name$cpu" if $ENV{EJOB_OUTPUT} eq "samples";
                  }
                  for $stack (sort keys %count) {
                    if (!%threads) {print "$count{$stack} $stack\n"; next}
                    # Threads of the JVM itself idle for long. One that is stuck is blocked, or in code of the app.
                    next if $stack =~ /^"(Common-Cleaner|Finalizer|Reference Handler|JFR .*)"/ && $stack !~ /BLOCKED|\tat (?!java\.|jdk\.|sun\.)/;
                    # Samples are compared by paragraph. With its name and its CPU time, a thread is the same in two only if it
                    # has not run.
                    for $thread (@{$threads{$stack}}) {print $stack =~ s/^".*/$thread/mr, "\n\n"}
                  }
                  # The garbage collector moves the locks.
                  $deadlocks =~ s/ <0x[0-9a-f]*>| 0x[0-9a-f]*//g if %threads;
                  print $deadlocks =~ s/\n+\z/\n/r, $note;
                ' "$socket" "$pid" || exit 1
              done
              # END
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
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: memory
spec:
  description: |
    Who is leaking memory? Sums what the app's processes have resident. It suits --top
    Pages that they share count once for each.
    Memory: 6 MiB, with 1,000 processes.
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
              for process in $processes; do cat "$process/status"; done 2>/dev/null | awk '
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
    Memory: 6 MiB, with 21,000 descriptors.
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
              # BEGIN parts/list-app-processes.sh
              processes=$(grep -lsF -e "$app" /proc/[0-9]*/cgroup | sed 's|/cgroup$||')
              # END
              for process in $processes; do
                # ls holds all its lines in memory, so it gets a few at a time. A descriptor may close meanwhile.
                find "$process/fd" -mindepth 1 -print0 | xargs -0 -r -n 500 ls -ld
                # A process that has ended has none.
                [ -r "$process/fd" ] || ! grep -q '^VmRSS:' "$process/status" || echo hidden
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
    Memory: 6 MiB, with 1,000 processes.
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
              for process in $processes; do
                user=$(awk '/^Uid:/ {print $3}' "$process/status") || continue
                line=$(tr '\0\n' '  ' <"$process/cmdline")
                printf 'as user %s: %s\n' "$user" "${line:-[$(cat "$process/comm")] (defunct)}"
              done 2>/dev/null | sed 's/ *$//' | sort | uniq -c | sed 's/^ *//' | grep . ||
                { echo "no process of the app can be seen" >&2; exit 1; }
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
---
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobRecipe
metadata:
  name: reach
spec:
  description: |
    Which pods cannot get to a dependency? Opens a TCP connection, and sends nothing
    Its users can scan whatever the pod can reach. Under a service mesh it may reach only the proxy.
    Memory: 6 MiB.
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
              # nc would take a port in HOST in place of PORT. An IPv6 address has two colons or more.
              case $HOST in *:*:*) ;; *:*) echo "HOST takes no port: give that as PORT" >&2; exit 1 ;; esac
              # busybox is built with either of two programs as nc. One has no -v, and the other gives no cause without -vv.
              if nc --help 2>&1 | grep -q '^[[:space:]]*-v'; then set -- -vv; else set --; fi
              if said=$(nc "$@" -w 5 "$HOST" "$PORT" -e true 2>&1); then
                echo "$HOST port $PORT is reached"
              else
                said=$(printf '%s\n' "$said" | grep -v '^sent [0-9]')
                echo "$HOST port $PORT is not reached${said:+: ${said##*: }}"
                exit 1
              fi
