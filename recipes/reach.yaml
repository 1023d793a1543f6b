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
