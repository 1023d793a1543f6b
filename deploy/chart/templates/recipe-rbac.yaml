{{- /* Without the policy, the right to create a job would be the right to run anything. */ -}}
{{- $values := .Values.recipes | default dict }}
{{- $usable := concat ($values.builtIn | default list) ($values.own | default list) }}
{{- if and .Values.rbac.create .Values.admissionPolicy.enabled $usable }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ejob.fullname" . }}-recipe-user
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
rules:
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobrecipes]
    resourceNames: {{ toJson $usable }}
    verbs: [use]
  - apiGroups: [{{ .Values.apiGroup }}]
    resources: [ephemeraljobs]
    verbs: [get, list, watch, create, patch]
  # The cluster kinds come only with a ClusterRoleBinding.
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobs]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobresults, clusterephemeraljobresults, ephemeraljobtriggers]
    verbs: [get, list, watch]
{{- with ternary $values.readers (list "system:authenticated") (hasKey $values "readers") }}
---
# A recipe has no namespace, so a RoleBinding of the role above cannot give the right to read one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ejob.fullname" $ }}-recipe-reader
  labels:
    {{- include "ejob.labels" $ | nindent 4 }}
rules:
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobrecipes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "ejob.fullname" $ }}-recipe-reader
  labels:
    {{- include "ejob.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "ejob.fullname" $ }}-recipe-reader
subjects:
  {{- range . }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
