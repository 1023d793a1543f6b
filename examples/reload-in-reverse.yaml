# Sends SIGHUP to a StatefulSet's processes, highest ordinal first. The first pod is a canary: if the process does not
# survive there, no other pod is entered.
apiVersion: apps.kruise.io/v1alpha1
kind: EphemeralJob
metadata:
  name: reload-in-reverse
spec:
  selector:
    matchLabels: {app: db}
  order: ReverseOrdinal
  parallelism: 2
  slowStart: true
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
        # If the target dies during the wait, this container is killed with it, and the pod fails.
        command: [sh, -c, 'kill -HUP $TARGET_PID && sleep 3']
