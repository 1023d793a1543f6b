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

{{/* The values under files, as YAML. An upgrade with --reuse-values from a release that had none lacks their defaults. */}}
{{- define "ejob.files" -}}
{{- $given := .Values.files | default dict -}}
{{- $files := merge (deepCopy $given) (dict "claim" (dict "size" "50Gi") "maxBytesPerJob" "10Gi" "port" 8081) -}}
{{- if not (hasKey $given "downloaders") }}{{ $_ := set $files "downloaders" (list "system:authenticated") }}{{ end -}}
{{- $_ := set $files "name" (print (include "ejob.fullname" .) "-files") -}}
{{- $_ := set $files "execPolicy" (printf "exec.%s.%s" .Release.Namespace $files.name) -}}
{{- $_ := set $files "hasVolume" (and $files.enabled (not $files.store)) -}}
{{- toYaml $files -}}
{{- end }}

{{/* The values under triggers, as YAML, with the defaults that an upgrade with --reuse-values lacks. merge would overwrite false and 0. */}}
{{- define "ejob.triggers" -}}
{{- $given := .Values.triggers | default dict -}}
enabled: {{ dig "enabled" true $given }}
minCooldownSeconds: {{ dig "limits" "minCooldownSeconds" 10 $given | int }}
maxPerPod: {{ dig "limits" "maxPerPod" 10 $given | int }}
maxPerHour: {{ dig "limits" "maxPerHour" 60 $given | int }}
tokenSecret: {{ ternary (dig "alerts" "tokenSecret" "" $given) "" (dig "enabled" true $given) | quote }}
port: {{ dig "alerts" "port" 8082 $given | int }}
{{- end }}
