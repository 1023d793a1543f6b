replicaCount: 3
image: {repository: example.com/ejob, tag: 20261225, pullPolicy: Always}
imagePullSecrets: [{name: pull-secret}]
fullnameOverride: other-name
apiGroup: ejob.dev
watchNamespaces: [shop, "123"]
stopImage: busybox:1.37
qps: 1000000
burst: 70
log: {level: debug, format: json}
flowSchema: {enabled: true}
rbac: {aggregateToEdit: true, aggregateToView: true}
serviceAccount: {name: other-account, annotations: {example.com/role: reader}}
resources: {limits: {memory: 1Gi}}
podAnnotations: {example.com/note: "a: b"}
podLabels: {team: platform}
priorityClassName: high
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
extraArgs: [--context=other]
extraEnv: [{name: HTTPS_PROXY, value: proxy}]
podDisruptionBudget: {maxUnavailable: 50%}
metrics:
  port: 9000
  serviceMonitor: {enabled: true, interval: 10s, labels: {release: monitor}}
  prometheusRule: {enabled: true, labels: {release: rules}}
ttl: {kinds: [pods, "runs.example.com:succeeded=Done,failed=Error"], dryRun: true}
recipes:
  builtIn: [dns, capture, python-stacks]
  own: [heap-histogram]
  mirror: mirror.example.com/hub/
  images: {python-stacks: registry.example.com/py-spy:1}
  readers: [developers]
admissionPolicy: {requireAuthor: true}
triggers:
  limits: {minCooldownSeconds: 0, maxPerPod: 4, maxPerHour: 7}
  alerts: {tokenSecret: alert-token, port: 9002}
files:
  enabled: true
  store: s3://dumps/team
  credentialsSecret: bucket-keys
  maxBytesPerJob: 50000000000
  downloaders: [oncall]
  port: 9001
