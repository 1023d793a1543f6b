{{- /* The policy for jobs checks that the annotation is true. This one checks that it is there. */ -}}
{{- if .Values.admissionPolicy.requireAuthor }}
{{- if not .Values.admissionPolicy.enabled }}
{{- fail "admissionPolicy.requireAuthor needs admissionPolicy.enabled: without that, anybody could name any author" }}
{{- end }}
{{- $name := printf "author.%s.%s" .Release.Namespace (include "ejob.fullname" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ .Values.apiGroup }}]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [ephemeraljobs]
      - apiGroups: [ejob.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [clusterephemeraljobs]
  validations:
    - expression: dyn(object).metadata.?annotations[?'ejob.dev/author'].hasValue()
      messageExpression: "'a job needs the annotation ejob.dev/author: ' + request.userInfo.username + '. kubectl ejob run -f FILE adds it'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
