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
