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
