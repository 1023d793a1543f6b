{{- $files := include "ejob.files" . | fromYaml }}
{{- if and $files.hasVolume (not $files.volume) }}
{{- /* A claim that is never bound would take the only replica down. Without a cluster, lookup finds nothing at all. */}}
{{- $isUnbound := not (lookup "v1" "PersistentVolumeClaim" .Release.Namespace $files.name) }}
{{- if and $isUnbound (not $files.claim.storageClassName) (lookup "v1" "Namespace" "" "kube-system") }}
{{- $hasDefault := false }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $hasDefault = or $hasDefault (eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true") }}
{{- end }}
{{- if not $hasDefault }}
{{- fail "\n\nThe cluster has no default StorageClass for the operator's files.\nSet files.store, files.claim.storageClassName or files.volume.\nTo try files out, add: --set files.volume.emptyDir.sizeLimit=20Gi" }}
{{- end }}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $files.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ejob.labels" . | nindent 4 }}
  {{- if .Values.crds.keep }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $files.claim.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $files.claim.size }}
{{- end }}
