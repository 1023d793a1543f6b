{{- /* docs/security.md says what each right is for. */ -}}
{{- define "ejob.namespacedRules" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/ephemeralcontainers]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- if (.Values.files).enabled }}
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
{{- end }}
- apiGroups: [{{ .Values.apiGroup }}]
  resources: [ephemeraljobs]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [{{ .Values.apiGroup }}]
  resources: [ephemeraljobs/status]
  verbs: [patch]
- apiGroups: [ejob.dev]
  resources: [ephemeraljobresults]
  verbs: [get, list, create, update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- if (include "ejob.triggers" . | fromYaml).enabled }}
- apiGroups: [ejob.dev]
  resources: [ephemeraljobtriggers]
  verbs: [get, list, watch]
- apiGroups: [ejob.dev]
  resources: [ephemeraljobtriggers/status]
  verbs: [patch]
- apiGroups: [{{ .Values.apiGroup }}]
  resources: [ephemeraljobs]
  verbs: [create]
- apiGroups: [ejob.dev]
  resources: [ephemeraljobrecipes]
  verbs: [use]
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
{{- end }}
{{- range .Values.ttl.kinds }}
{{- $parts := splitList ":" . | first | splitList "." }}
- apiGroups: [{{ rest $parts | join "." | quote }}]
  resources: [{{ first $parts | quote }}]
  verbs: [get, list, watch{{ if not $.Values.ttl.dryRun }}, delete{{ end }}]
{{- end }}
{{- if has "pods" .Values.ttl.kinds }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- define "ejob.clusterRules" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames:
    - ephemeraljobs.{{ .Values.apiGroup }}
    - ephemeraljobresults.ejob.dev
    - clusterephemeraljobs.ejob.dev
    - clusterephemeraljobresults.ejob.dev
    - ephemeraljobrecipes.ejob.dev
    {{- if (.Values.files).enabled }}
    - ephemeraljobdownloads.ejob.dev
    - {{ (include "ejob.files" . | fromYaml).execPolicy }}
    {{- end }}
  verbs: [get]
{{- if (.Values.files).enabled }}
- apiGroups: [ejob.dev]
  resources: [ephemeraljobdownloads]
  verbs: [get, list, delete]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: {{ prepend .Values.watchNamespaces "kube-system" | uniq | toJson }}
  verbs: [get]
{{- end }}
- apiGroups: [ejob.dev]
  resources: [ephemeraljobrecipes]
  verbs: [get, list]
{{- if (include "ejob.triggers" . | fromYaml).enabled }}
- apiGroups: [ejob.dev]
  resources: [ephemeraljobrecipes]
  verbs: [watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [ephemeraljobs.{{ .Values.apiGroup }}, ephemeraljobtriggers.ejob.dev]
  verbs: [list, watch]
{{- end }}
{{- if eq .Values.apiGroup "apps.kruise.io" }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [ephemeraljobs.apps.kruise.io]
  verbs: [get]
{{- end }}
{{- if or .Values.ttl.kinds (not .Values.watchNamespaces) }}
- apiGroups: [""]
  resources: [namespaces]
  {{- with .Values.watchNamespaces }}
  resourceNames: {{ toJson . }}
  {{- end }}
  verbs: [get, list, watch]
{{- end }}
{{- if not .Values.watchNamespaces }}
{{- include "ejob.namespacedRules" . }}
- apiGroups: [ejob.dev]
  resources: [clusterephemeraljobs]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [ejob.dev]
  resources: [clusterephemeraljobs/status]
  verbs: [patch]
- apiGroups: [ejob.dev]
  resources: [clusterephemeraljobresults]
  verbs: [get, list, create, update]
{{- end }}
{{- end }}

{{- define "ejob.leaseRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "ejob.fullname" . | quote }}]
  verbs: [get, update]
{{- end }}

{{- /* A role and its binding. Without a namespace they are the cluster's. */ -}}
{{- define "ejob.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "ejob.labels" $.root | nindent 4 }}
{{- if $suffix }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $.name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "ejob.serviceAccountName" $.root | quote }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- else }}
rules:
  {{- include $.rules $.root | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "ejob.serviceAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- else if and .Values.rbac.create (not .Values.serviceAccount.name) }}
{{- fail "serviceAccount.name is needed when serviceAccount.create is false: every pod of the namespace can use the default account" }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $name := include "ejob.globalName" . }}
{{- include "ejob.grant" (dict "root" . "name" $name "namespace" "" "rules" "ejob.clusterRules") }}
{{- include "ejob.grant" (dict "root" . "name" (print (include "ejob.fullname" .) "-lease") "namespace" .Release.Namespace "rules" "ejob.leaseRules") }}
{{- range .Values.watchNamespaces }}
{{- include "ejob.grant" (dict "root" $ "name" $name "namespace" . "rules" "ejob.namespacedRules") }}
{{- end }}
{{- end }}
