# Asks every web pod what it is running, two pods at a time. The answer is the termination message.
apiVersion: apps.kruise.io/v1alpha1
kind: EphemeralJob
metadata:
  name: first-job
spec:
  selector:
    matchLabels: {app: web}
  parallelism: 2
  activeDeadlineSeconds: 300
  inherit: [Process]
  template:
    ephemeralContainers:
      - name: first-job
        image: busybox:1.37
        targetContainerName: app
        command:
          - sh
          - -c
          - echo "$(cat /proc/$TARGET_PID/comm) at $(hostname -i), $(cat $TARGET_ROOT/etc/app.conf)" > /dev/termination-log
