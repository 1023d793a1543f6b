{{- if (.Values.flowSchema).enabled }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  # This kind's names can have no colon.
  name: {{ include "ejob.globalName" . | replace ":" "." }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  # That of workload-leader-election, which does this for the accounts of kube-system.
  matchingPrecedence: 200
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "ejob.serviceAccountName" . | quote }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace | quote }}]
          verbs: [get, create, update]
{{- end }}
