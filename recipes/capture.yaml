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
