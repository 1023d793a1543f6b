{{- /* Bound to nobody, unless they are aggregated. */ -}}
{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ejob.fullname" . }}-runner
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregateToEdit }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
  - apiGroups: [{{ .Values.apiGroup }}]
    resources: [ephemeraljobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobresults]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ejob.fullname" . }}-viewer
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregateToView }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [{{ .Values.apiGroup }}]
    resources: [ephemeraljobs]
    verbs: [get, list, watch]
{{- end }}
