{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) (not (include "ejob.files" . | fromYaml).hasVolume) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ejob.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ejob.selectorLabels" . | nindent 6 }}
{{- end }}
