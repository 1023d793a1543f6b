# Five pods to try the other examples on. Each keeps a config file, as an app would.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 5
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, 'echo "workers=4" > /etc/app.conf; exec httpd -f -p 8080']
