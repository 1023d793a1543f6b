# Reads a config file from every replica, as the app's own user. The file is each pod's log.
apiVersion: apps.kruise.io/v1alpha1
kind: EphemeralJob
metadata:
  name: read-config
spec:
  selector:
    matchLabels: {app: web}
  parallelism: 10
  uniqueNames: true
  inherit: [User, Process]
  captureLogs: {tailBytes: 16384}
  podTimeoutSeconds: 30
  activeDeadlineSeconds: 600
  template:
    ephemeralContainers:
      - name: read-config
        image: busybox:1.37
        targetContainerName: app
        command: [cat, $(TARGET_ROOT)/etc/app.conf]
