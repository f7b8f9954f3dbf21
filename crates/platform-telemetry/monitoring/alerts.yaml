# Alert rules for Prometheus. List this file under `rule_files`, and set the thresholds to your traffic.
groups:
  - name: platform
    rules:
      # A series appears with its first event, which `increase` does not see. So a new one counts in full.
      - record: platform:calls:increase5m
        expr: >-
          (platform_calls_total unless platform_calls_total offset 5m)
          or increase(platform_calls_total[5m])
      - record: platform:calls_mistaken:increase5m
        expr: >-
          (platform_calls_mistaken_total unless platform_calls_mistaken_total offset 5m)
          or increase(platform_calls_mistaken_total[5m])
      # A 404 or a broken constraint says nothing against the tool.
      - record: platform:tool_faults:increase5m
        expr: >-
          (sum by (job, tool) (platform:calls:increase5m{outcome=~"failed|timed_out|unavailable"})
          - sum by (job, tool) (platform:calls_mistaken:increase5m))
          or sum by (job, tool) (platform:calls:increase5m{outcome=~"failed|timed_out|unavailable"})
      - record: platform:upstream_requests:increase5m
        expr: >-
          (platform_upstream_requests_total unless platform_upstream_requests_total offset 5m)
          or increase(platform_upstream_requests_total[5m])
      - record: platform:rule_refusals:increase5m
        expr: >-
          (platform_rule_refusals_total unless platform_rule_refusals_total offset 5m)
          or increase(platform_rule_refusals_total[5m])

      - alert: PlatformRuleRefusing
        expr: sum by (job, rule) (platform:rule_refusals:increase5m{outcome="denied", reason=~"never|flow|budget"}) > 0
        labels: { severity: warning }
        annotations:
          summary: The rule "{{ $labels.rule }}" has denied a call.
          description: "`platform callers list` shows what each caller has read and spent."

      - alert: PlatformDenialBurst
        expr: sum by (job) (platform:calls:increase5m{outcome="denied"}) > 20
        labels: { severity: warning }
        annotations:
          summary: More than 20 calls were denied in five minutes.
          description: "`platform audit list --outcome denied --since 10m` shows who called what."

      - alert: PlatformToolFailing
        expr: >-
          (platform:tool_faults:increase5m >= 10)
          / sum by (job, tool) (platform:calls:increase5m) > 0.5
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: More than half of the calls of {{ $labels.tool }} fail.
          description: "`platform audit list --tool {{ $labels.tool }} --since 10m` shows how, and the server's log why."

      # A 401 means that the API refuses the server's own credential. Other 4xx are the caller's.
      - alert: PlatformApiFailing
        expr: >-
          (sum by (job, upstream) (platform:upstream_requests:increase5m{status=~"5..|401|429|unreachable|no_answer|timed_out|changed|unusable|busy|unauthorised|no_token"}) >= 5)
          / sum by (job, upstream) (platform:upstream_requests:increase5m) > 0.25
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: More than a quarter of the requests to {{ $labels.upstream }} fail.
          description: The `status` label of platform_upstream_requests_total says how.

      # A client that signs in with OAuth always begins with no credential, so `missing` is left out.
      - alert: PlatformCredentialsRefused
        expr: sum by (job, reason) (increase(platform_refused_credentials_total{reason!="missing"}[5m])) > 20
        labels: { severity: warning }
        annotations:
          summary: More than 20 credentials were {{ $labels.reason }} in five minutes.
          description: The server's log gives the reasons. `unchecked` means that an issuer cannot be reached.

      - alert: PlatformAuditBehind
        expr: platform_audit_owed > 0 or platform_audit_waiting > 500
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The audit trail of {{ $labels.instance }} is behind.
          description: Calls are refused while the store fails. Mend it before a restart, which loses what is owed.

      - alert: PlatformAuditRecordsGivenUp
        expr: increase(platform_audit_given_up_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has audit records that will never be stored."
          description: Keep its log, which has them.

      - alert: PlatformReloadFailed
        expr: platform_config_reload_failed > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has refused a reload, and does not serve what its files say."
          description: A grant that was taken out may still count. The log and the `config.reload` record say why.
