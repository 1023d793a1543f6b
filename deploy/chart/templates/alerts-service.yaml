{{- /* Where Alertmanager sends its webhook. */ -}}
{{- if (include "ejob.triggers" . | fromYaml).tokenSecret }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ejob.fullname" . }}-alerts
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "ejob.selectorLabels" . | nindent 4 }}
  ports:
    - name: alerts
      port: 80
      targetPort: alerts
{{- end }}
