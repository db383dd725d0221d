# promtool test rules deploy/alerts.test.yaml. The pod `bad` must fire each alert, and no other pod any.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="sayso", pod="bad"}', values: 0x30}
      - {series: 'up{job="sayso", pod="restarted"}', values: 1x17 0 0 0 1x9}
      - {series: 'sayso_store_ok{pod="bad"}', values: 0x30}
      - {series: 'sayso_store_ok{pod="blip"}', values: 1x19 0 1x9}
      - {series: 'sayso_replica_age_seconds{pod="bad"}', values: 0+60x30}
      - {series: 'sayso_replica_age_seconds{pod="good"}', values: 0.2x30}
      - {series: 'sayso_store_errors_total{pod="bad"}', values: 0+1x30}
      - {series: 'sayso_store_errors_total{pod="blip"}', values: 0x17 40x12}
      - {series: 'sayso_shipping_backlog_events{pod="bad"}', values: 2000+100x30}
      - {series: 'sayso_shipping_backlog_events{pod="catching-up"}', values: 90000-2000x30}
      - {series: 'sayso_policy_error{pod="bad"}', values: 1x30}
      - {series: 'sayso_policy_error{pod="good"}', values: 0x30}
      - {series: 'sayso_checks_total{pod="bad", reason="rule_error"}', values: 1x14 2x15}
      - {series: 'sayso_checks_total{pod="long-ago", reason="rule_error"}', values: 1x30}
      - {series: 'sayso_checks_total{pod="good", reason="rule_denied"}', values: 0+9x30}
      - {series: 'sayso_redemptions_total{pod="bad", reason="grant_used"}', values: _x15 1x15}
      - {series: 'sayso_redemptions_total{pod="slow", reason="grant_expired"}', values: 0+1x30}
      - {series: 'sayso_rpc_errors_total{pod="bad", code="Unauthenticated"}', values: 0+1x30}
      - {series: 'sayso_rpc_errors_total{pod="typo", code="Unauthenticated"}', values: 1x17 2x12}
    promql_expr_test:
      - expr: count by (alertname, pod) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SaysoDown", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoStoreUnavailable", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoReplicaStale", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoStoreErrors", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoAuditBacklog", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoPolicyRefused", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoRuleErrors", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoGrantMisused", pod="bad"}', value: 1}
          - {labels: '{alertname="SaysoCredentialsRefused", pod="bad"}', value: 1}

  # One alert for a fleet's freeze, and one when nothing is up.
  - interval: 1m
    input_series:
      - {series: 'sayso_freezes{job="sayso", pod="a"}', values: 1x250}
      - {series: 'sayso_freezes{job="sayso", pod="b"}', values: 1x250}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="SaysoDown"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4h5m
        exp_samples:
          - {labels: '{alertname="SaysoDown"}', value: 1}
          - {labels: '{alertname="SaysoLongFreeze"}', value: 1}
