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
    resources: [ephemeraljobresults, ephemeraljobtriggers]
    verbs: [get, list, watch]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobrecipes]
    verbs: [use]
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
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
---
# The cluster kinds and namespaces take a ClusterRoleBinding, of this role and of the one above.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ejob.fullname" . }}-cluster-runner
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
rules:
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobresults]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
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
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobs, ephemeraljobtriggers]
    verbs: [get, list, watch]
---
# It is of use only beside a role that can create jobs and use the trigger's recipe.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ejob.fullname" . }}-trigger-editor
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
rules:
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobtriggers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
