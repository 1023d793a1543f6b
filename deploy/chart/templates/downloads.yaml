{{- /* The way to the files. It gives no file by itself: the admission policy for downloads decides who gets which. */ -}}
{{- $files := include "ejob.files" . | fromYaml }}
{{- if $files.enabled }}
{{- if regexMatch "[?]|://[^/]*:[^/]*@" ($files.store | default "") }}
{{- fail "files.store must have no credentials or options: put those in the Secret that files.credentialsSecret names" }}
{{- end }}
{{- if and $files.store (not (regexMatch "^(s3|s3a|gs|az|azure|abfs|abfss|https)://[^/]" $files.store)) }}
{{- fail "files.store must be s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $files.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "ejob.selectorLabels" . | nindent 4 }}
  ports:
    # The port has no name, so that the proxy's URL and the Role below need only the Service's.
    - port: 80
      targetPort: files
{{- if and .Values.rbac.create $files.downloaders }}
{{- range $kind := list "Role" "ClusterRole" }}
{{- range $suffix := list "" "Binding" }}
{{- $name := printf "%s:%s-downloader" $.Release.Namespace (include "ejob.fullname" $) | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "ejob.labels" $ | nindent 4 }}
{{- if $suffix }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  {{- range $files.downloaders }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ quote . }}
  {{- end }}
{{- else if eq $kind "Role" }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: [{{ $files.name }}]
    verbs: [get]
{{- else }}
rules:
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobdownloads]
    verbs: [create]
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
