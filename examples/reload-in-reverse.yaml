# Sends SIGHUP to a StatefulSet's processes, highest ordinal first. One pod goes at a time, and only while all the
# others are Ready. If it does not stay Ready, no other pod is entered.
apiVersion: apps.kruise.io/v1alpha1
kind: EphemeralJob
metadata:
  name: reload-in-reverse
spec:
  selector:
    matchLabels: {app: db}
  order: ReverseOrdinal
  maxUnavailable: 1
  readyTimeoutSeconds: 120
  maxFailures: 0
  uniqueNames: true
  inherit: [User, Process]
  podTimeoutSeconds: 60
  activeDeadlineSeconds: 1800
  template:
    ephemeralContainers:
      - name: reload
        image: busybox:1.37
        targetContainerName: db
        command: [sh, -c, 'kill -HUP $TARGET_PID']
