{{- $values := .Values.recipes | default dict }}
{{- $wanted := $values.builtIn | default list }}
{{- if and (or $wanted $values.own) (not .Values.admissionPolicy.enabled) }}
{{- fail "recipes need admissionPolicy.enabled: only that policy keeps their users from running anything else" }}
{{- end }}

{{- range .Files.Get "files/recipes.yaml" | splitList "---\n" | compact }}
{{- $recipe := fromYaml . }}
{{- $name := $recipe.metadata.name }}
{{- if has $name $wanted }}
{{- range $container := $recipe.spec.job.template.ephemeralContainers }}
{{- if $values.mirror }}
{{- $path := ternary .image (print "library/" .image) (contains "/" .image) }}
{{- $_ := set $container "image" (print (trimSuffix "/" $values.mirror) "/" $path) }}
{{- end }}
{{- $_ := set $container "image" (get ($values.images | default dict) $name | default .image) }}
{{- end }}
{{- $_ := set $recipe.metadata "labels" (include "ejob.labels" $ | fromYaml) }}
{{- /*
Helm looks every kind up before it creates anything. So while this one is new, a recipe is a hook, which comes after its
definition. It names the release, so that the next upgrade adopts it.
*/}}
{{- if not ($.Capabilities.APIVersions.Has "ejob.dev/v1alpha1/EphemeralJobRecipe") }}
{{- $_ := set $recipe.metadata "annotations" (dict
  "helm.sh/hook" "post-install,post-upgrade"
  "meta.helm.sh/release-name" $.Release.Name
  "meta.helm.sh/release-namespace" $.Release.Namespace) }}
{{- end }}
---
{{ toYaml $recipe }}
{{- end }}
{{- end }}
