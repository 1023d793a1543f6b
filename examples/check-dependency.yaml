# Checks from inside each pod that a dependency can be reached. The pods that fail are the ones that cannot.
# Put your own host and port in the command; a name tests the pod's DNS as well.
apiVersion: apps.kruise.io/v1alpha1
kind: EphemeralJob
metadata:
  name: check-dependency
spec:
  selector:
    matchLabels: {app: web}
  parallelism: 20
  maxPerNode: 2
  uniqueNames: true
  captureLogs: {}
  podTimeoutSeconds: 20
  activeDeadlineSeconds: 600
  ttlSecondsAfterFailed: 86400
  template:
    ephemeralContainers:
      - name: check-dependency
        image: busybox:1.37
        targetContainerName: app
        command:
          - sh
          - -c
          - nc -w 3 "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT" </dev/null && echo reachable
