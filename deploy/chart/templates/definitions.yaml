{{- /* The files are generated from the Rust types, for the group apps.kruise.io. */ -}}
{{- if eq .Values.apiGroup "apps.kruise.io" }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "ephemeraljobs.apps.kruise.io" }}
{{- $fields := dig "schema" "openAPIV3Schema" "properties" "spec" "properties" dict (first .spec.versions) }}
{{- if and (hasKey $fields "template") (not (hasKey $fields "allPods")) }}
{{- fail "\n\nThe cluster's definition of ephemeraljobs.apps.kruise.io is OpenKruise's.\nTo run beside OpenKruise, add: --set apiGroup=ejob.dev\nTo take its jobs over, follow docs/openkruise.md." }}
{{- end }}
{{- end }}
{{- end }}

{{- range $part, $enabled := dict "policy" .Values.admissionPolicy.enabled "definition" .Values.crds.enabled }}
{{- if $enabled }}
{{- $jobs := $.Files.Get (printf "files/jobs-%s.yaml" $part) | replace "apps.kruise.io" $.Values.apiGroup }}
{{- $results := $.Files.Get (printf "files/results-%s.yaml" $part) }}
{{- $cluster := $.Files.Get (printf "files/cluster-%s.yaml" $part) }}
{{- $recipes := $.Files.Get (printf "files/recipes-%s.yaml" $part) }}
{{- $downloads := $.Files.Get (printf "files/downloads-%s.yaml" $part) }}
{{- $triggers := $.Files.Get (printf "files/triggers-%s.yaml" $part) }}
{{- range print $jobs $results $cluster $recipes $downloads $triggers | splitList "---\n" | compact }}
{{- $object := fromYaml . }}
{{- if $.Values.crds.keep }}
{{- $_ := set $object.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false") }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
