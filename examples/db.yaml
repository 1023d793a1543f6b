# Three pods for reload-in-reverse.yaml. Each logs a line when it gets SIGHUP, and is Ready unless it has /tmp/broken.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 3
  serviceName: db
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: busybox:1.37
          securityContext: {runAsUser: 999, runAsGroup: 999, runAsNonRoot: true}
          command: [sh, -c, 'trap "echo reloaded" HUP; while :; do sleep 3600 & wait; done']
          readinessProbe:
            exec: {command: [test, '!', -e, /tmp/broken]}
            periodSeconds: 1
            failureThreshold: 2
