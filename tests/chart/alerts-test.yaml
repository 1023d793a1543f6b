rule_files: [alerts.yaml]
tests:
  # Healthy for an hour, then every series goes wrong.
  - interval: 1m
    input_series:
      - series: ejob_leader{namespace="ejob-system", job="ejob-metrics"}
        values: 1+0x60 0+0x60
      - series: ejob_api_requests_total{namespace="ejob-system", job="ejob-metrics"}
        values: 0+100x120
      - series: ejob_api_errors_total{namespace="ejob-system", job="ejob-metrics", code="409"}
        values: 0+50x120
      - series: ejob_api_errors_total{namespace="ejob-system", job="ejob-metrics", code="503"}
        values: 0+0x60 0+20x60
      - series: ejob_ttl_lateness_seconds_bucket{namespace="ejob-system", job="ejob-metrics", kind="pods", le="1.0"}
        values: 0+10x60 600+0x60
      - series: ejob_ttl_lateness_seconds_bucket{namespace="ejob-system", job="ejob-metrics", kind="pods", le="256.0"}
        values: 0+10x120
      - series: ejob_ttl_lateness_seconds_bucket{namespace="ejob-system", job="ejob-metrics", kind="pods", le="+Inf"}
        values: 0+10x120
      - series: ejob_ttl_refusals_total{namespace="ejob-system", job="ejob-metrics", kind="pods"}
        values: _x70 1+0x50
      - series: ejob_triggers_not_ready{namespace="ejob-system", job="ejob-metrics"}
        values: 0+0x60 1+0x60
      - series: ejob_files_store_errors_total{namespace="ejob-system", job="ejob-metrics"}
        values: 3+0x60 3+1x60
    promql_expr_test:
      - expr: ALERTS
        eval_time: 55m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 115m
        exp_samples:
          - {labels: '{alertname="EjobHasNoLeader"}', value: 1}
          - {labels: '{alertname="EjobApiErrors"}', value: 1}
          - {labels: '{alertname="EjobTtlIsLate"}', value: 1}
          - {labels: '{alertname="EjobTtlIsRefused"}', value: 1}
          - {labels: '{alertname="EjobTriggerCannotFire"}', value: 1}
          - {labels: '{alertname="EjobFileStoreFails"}', value: 1}
