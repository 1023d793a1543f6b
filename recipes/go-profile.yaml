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
