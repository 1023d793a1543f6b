{{- /* RBAC cannot name a container, so this is what keeps the operator out of the apps' own. */ -}}
{{- $files := include "ejob.files" . | fromYaml }}
{{- if $files.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $files.execPolicy }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CONNECT]
        resources: [pods/exec]
  matchConditions:
    - name: is-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "ejob.serviceAccountName" . }}'
  validations:
    - expression: dyn(object).?container.orValue('').startsWith('ejob-files-')
      message: the ejob operator may exec only in containers named ejob-files-...
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $files.execPolicy }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
spec:
  policyName: {{ $files.execPolicy }}
  validationActions: [Deny]
{{- end }}
