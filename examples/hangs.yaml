# Takes a thread dump of each pod of the app `api` that hangs, and of a healthy one beside it. See docs/triggers.md.
apiVersion: ejob.dev/v1alpha1
kind: EphemeralJobTrigger
metadata:
  name: hangs
  annotations:
    # Your user name, which `kubectl auth whoami` prints.
    ejob.dev/author: YOU
spec:
  selector:
    matchLabels: {app: api}
  when:
    livenessFailing: {}
    notReady: {forSeconds: 5}
  recipe: {name: jvm-threads}
  healthyPods: 1
