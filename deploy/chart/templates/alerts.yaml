{{- if .Values.metrics.prometheusRule.enabled }}
{{- $ours := printf "namespace=%q, job=\"%s-metrics\"" .Release.Namespace (include "ejob.fullname" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "ejob.metadata" . | fromYaml) (dict "labels" .Values.metrics.prometheusRule.labels) | toYaml | nindent 2 }}
spec:
  groups:
    - name: ejob
      rules:
        - alert: EjobHasNoLeader
          expr: absent(ejob_leader{ {{- $ours -}} } == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No ejob operator is working, so no job starts, stops or ends.
        - alert: EjobApiErrors
          expr: |
            sum(rate(ejob_api_errors_total{ {{- $ours -}} , code=~"none|401|403|429|5.."}[5m]))
            / sum(rate(ejob_api_requests_total{ {{- $ours -}} }[5m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: More than a tenth of the ejob operator's requests fail.
        - alert: EjobFileStoreFails
          expr: rate(ejob_files_store_errors_total{ {{- $ours -}} }[5m]) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Requests to the store for jobs' files keep failing; the operator's log says why.
        - alert: EjobTriggerCannotFire
          expr: ejob_triggers_not_ready{ {{- $ours -}} } > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A trigger could not fire; kubectl ejob triggers -A says why.
        - alert: EjobTtlIsLate
          expr: histogram_quantile(0.5, sum by (le, kind) (rate(ejob_ttl_lateness_seconds_bucket{ {{- $ours -}} }[5m]))) > 60
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Most finished objects of a kind are deleted over a minute late.
        - alert: EjobTtlIsRefused
          expr: |
            ejob_ttl_refusals_total{ {{- $ours -}} }
            unless ejob_ttl_refusals_total{ {{- $ours -}} } == ejob_ttl_refusals_total{ {{- $ours -}} } offset 1h
          labels: {severity: warning}
          annotations:
            summary: The API server refuses to delete finished objects; their events say why.
{{- end }}
