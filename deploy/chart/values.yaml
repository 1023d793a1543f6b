# One replica works; the others stand by.
replicaCount: 2

image:
  repository: ejob-operator
  # The default is the chart's appVersion.
  tag: ""
  # sha256:... Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# apps.kruise.io runs OpenKruise's manifests unchanged. ejob.dev runs beside an installed OpenKruise.
apiGroup: apps.kruise.io

# Serve only these namespaces, with a Role in each in place of the ClusterRole. They must exist.
watchNamespaces: []

# An image with sh, for stopping containers whose own image has none.
stopImage: ""

# Most requests a second to the API server, and at once above that rate. 0 is no limit, and the same as qps.
qps: 0
burst: 0

log:
  # error, warn, info or debug
  level: info
  # text or json
  format: text

ttl:
  # Also delete finished objects of these kinds, by their TTL labels. Each brings the rights that it needs.
  #   - pods
  #   - jobs.batch
  #   - backups.example.com:succeeded=Complete,failed=Failed
  #   - taskruns.tekton.dev:succeeded=Succeeded,failed=Succeeded=False
  kinds: []
  # Only log what would be deleted. No right to delete is granted.
  dryRun: false

crds:
  # Install and upgrade the definitions.
  enabled: true
  # Leave them, and so every job and result, on uninstall. The admission policies stay with them.
  keep: true

admissionPolicy:
  # Without it, whoever can create a job can enter any pod of its namespace.
  enabled: true
  # Refuse a job that lacks the annotation ejob.dev/author, which kubectl ejob sets and kubectl apply does not.
  requireAuthor: false

flowSchema:
  # Keep the Lease's renewals out of the queue that all service accounts share. See docs/operator.md.
  enabled: false

# See docs/recipes.md.
recipes:
  # The built-in recipes to install, such as [find-file, jvm-threads]. The recipe-user role may use them.
  builtIn: []
  # The names of recipes that you apply yourself, and that the role may use too.
  own: []
  # Takes the place of Docker Hub in the built-in recipes' images, such as registry.example.com/hub.
  mirror: ""
  # An image for a built-in recipe, by the recipe's name. It outranks the mirror.
  images: {}
  # The groups that may read all recipes, once either list above has any.
  readers: ["system:authenticated"]

# See docs/files.md.
files:
  # Keep the files that jobs collect. The operator may then exec in the containers that it has added for that, and in no others.
  enabled: false
  # s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX. Without one, the operator has a volume and one replica.
  store: ""
  # A Secret whose keys become the operator's variables, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT.
  credentialsSecret: ""
  # The PersistentVolumeClaim that is made when there is no store.
  claim:
    size: 50Gi
    # The default is the cluster's.
    storageClassName: ""
  # A volume of any kind in place of that claim, such as {persistentVolumeClaim: {claimName: dumps}}.
  volume: {}
  # The most that one job may keep.
  maxBytesPerJob: 10Gi
  # The groups that may ask for a download. Each user still needs the rights to run that job.
  downloaders: ["system:authenticated"]
  port: 8081

# See docs/triggers.md.
triggers:
  # Fire EphemeralJobTriggers. The operator may then create jobs and read events.
  enabled: true
  # A trigger that asks for more gets these.
  limits:
    minCooldownSeconds: 10
    maxPerPod: 10
    maxPerHour: 60
  alerts:
    # A Secret with the key token. With one, the operator takes Alertmanager's webhook from whoever presents that token.
    tokenSecret: ""
    port: 8082

rbac:
  create: true
  # Let the edit and admin roles run jobs. That includes the right to add ephemeral containers to pods.
  aggregateToEdit: false
  # Let the view role read jobs, their commands and env included. It never reads results.
  aggregateToView: false

serviceAccount:
  create: true
  name: ""
  annotations: {}

# No limit: memory follows the number of pods in namespaces that have a job. See docs/performance.md.
resources:
  requests:
    cpu: 20m
    memory: 64Mi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# The default prefers a different node for each replica.
affinity: {}
topologySpreadConstraints: []
extraArgs: []
extraEnv: []

# Only with more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

metrics:
  # Serves /healthz and /readyz too.
  port: 8080
  # These two need the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
