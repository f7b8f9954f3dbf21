# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: ordinary traffic raises nothing
    interval: 1m
    input_series:
      - { series: 'platform_calls_total{job="p", tool="a", outcome="denied"}', values: 0+2x20 }
      - { series: 'platform_calls_total{job="p", tool="a", outcome="failed"}', values: 0+5x20 }
      - { series: 'platform_calls_total{job="p", tool="a", outcome="succeeded"}', values: 0+50x20 }
      - { series: 'platform_upstream_requests_total{job="p", upstream="api", status="200"}', values: 0+100x20 }
      - { series: 'platform_calls_total{job="p", tool="find", outcome="failed"}', values: 0+100x20 }
      - { series: 'platform_calls_mistaken_total{job="p", tool="find"}', values: 0+100x20 }
      - { series: 'platform_upstream_requests_total{job="p", upstream="api", status="404"}', values: 0+100x20 }
      - { series: 'platform_upstream_requests_total{job="p", upstream="api", status="500"}', values: 0+3x20 }
      - { series: 'platform_upstream_requests_total{job="p", upstream="quiet", status="500"}', values: _x17 1x3 }
      - { series: 'platform_refused_credentials_total{job="p", reason="missing"}', values: 0+100x20 }
      - { series: 'platform_rule_refusals_total{job="p", reason="flow", rule="a", outcome="approval_required"}', values: 0+1x20 }
      - { series: 'platform_rule_refusals_total{job="p", reason="flow", rule="a", outcome="denied"}', values: 3x20 }
      - { series: 'platform_rule_refusals_total{job="p", reason="missing_permission", rule="b", outcome="denied"}', values: 0+1x20 }
      - { series: 'platform_audit_owed{job="p", instance="one"}', values: 0x19 4 }
      - { series: 'platform_audit_given_up_total{job="p", instance="one"}', values: 0x20 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: [] }

  - name: each alert fires, also on a series that is new
    interval: 1m
    input_series:
      - { series: 'platform_calls_total{job="p", tool="a", outcome="denied"}', values: _x8 15x12 }
      - { series: 'platform_calls_total{job="p", tool="b", outcome="denied"}', values: 1x7 11x12 }
      - { series: 'platform_calls_total{job="p", tool="c", outcome="timed_out"}', values: _x8 12x12 }
      - { series: 'platform_calls_total{job="p", tool="d", outcome="failed"}', values: _x8 15x12 }
      - { series: 'platform_calls_mistaken_total{job="p", tool="d"}', values: _x8 3x12 }
      - { series: 'platform_upstream_requests_total{job="p", upstream="api", status="200"}', values: 0+2x20 }
      - { series: 'platform_upstream_requests_total{job="p", upstream="api", status="unreachable"}', values: _x8 9x12 }
      - { series: 'platform_refused_credentials_total{job="p", reason="invalid"}', values: 0x7 50x12 }
      - { series: 'platform_rule_refusals_total{job="p", reason="flow", rule="a", outcome="denied"}', values: _x8 1x12 }
      - { series: 'platform_audit_owed{job="p", instance="one"}', values: 0x7 4x3 0x8 }
      - { series: 'platform_audit_given_up_total{job="p", instance="one"}', values: 0x7 1x12 }
      - { series: 'platform_config_reload_failed{job="p", instance="one"}', values: 0x5 1x6 0x8 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="PlatformDenialBurst"}', value: 1 }
          - { labels: '{alertname="PlatformRuleRefusing"}', value: 1 }
          - { labels: '{alertname="PlatformToolFailing"}', value: 2 }
          - { labels: '{alertname="PlatformApiFailing"}', value: 1 }
          - { labels: '{alertname="PlatformCredentialsRefused"}', value: 1 }
          - { labels: '{alertname="PlatformAuditBehind"}', value: 1 }
          - { labels: '{alertname="PlatformReloadFailed"}', value: 1 }
          - { labels: '{alertname="PlatformAuditRecordsGivenUp"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="PlatformAuditRecordsGivenUp"}', value: 1 }
