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
