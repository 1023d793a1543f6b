{{- define "ejob.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "ejob.fullname" -}}
{{- $name := include "ejob.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- default $full .Values.fullnameOverride | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where another release of the same name may have its own. */}}
{{- define "ejob.globalName" -}}
{{- printf "%s:%s" .Release.Namespace (include "ejob.fullname" .) | quote -}}
{{- end }}

{{- define "ejob.serviceAccountName" -}}
{{- default (ternary (include "ejob.fullname" .) "default" .Values.serviceAccount.create) .Values.serviceAccount.name -}}
{{- end }}

{{- define "ejob.selectorLabels" -}}
app.kubernetes.io/name: {{ include "ejob.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ejob.labels" -}}
{{ include "ejob.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "ejob.metadata" -}}
name: {{ include "ejob.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ejob.labels" . | nindent 2 }}
{{- end }}
