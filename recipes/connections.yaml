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
