# Lists each pod's listening sockets and open TCP connections.
apiVersion: apps.kruise.io/v1alpha1
kind: EphemeralJob
metadata:
  name: list-connections
spec:
  selector:
    matchLabels: {app: web}
  parallelism: 10
  uniqueNames: true
  captureLogs: {tailBytes: 65536}
  podTimeoutSeconds: 30
  activeDeadlineSeconds: 600
  template:
    ephemeralContainers:
      - name: list-connections
        image: busybox:1.37
        targetContainerName: app
        command: [netstat, -ant]
