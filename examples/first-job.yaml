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
  template:
    ephemeralContainers:
      - name: first-job
        image: busybox:1.37
        targetContainerName: app
        command:
          - sh
          - -c
          - echo "$(cat /proc/1/comm) at $(hostname -i), $(cat /proc/1/root/etc/app.conf)" > /dev/termination-log
