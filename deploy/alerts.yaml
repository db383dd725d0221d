# Prometheus rules for sidecars that are scraped as the job `sayso`. docs/operations.md says what to do about each.
groups:
  - name: sayso
    rules:
      - alert: SaysoDown
        expr: up{job="sayso"} == 0 or absent(up{job="sayso"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A sidecar cannot be scraped}

      - alert: SaysoStoreUnavailable
        expr: sayso_store_ok == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Calls are refused for want of storage}

      - alert: SaysoReplicaStale
        expr: sayso_replica_age_seconds > 10
        for: 1m
        labels: {severity: critical}
        annotations: {summary: A new freeze would not stop this sidecar's reads}

      - alert: SaysoStoreErrors
        expr: increase(sayso_store_errors_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Tries at the store keep failing}

      - alert: SaysoAuditBacklog
        expr: sayso_shipping_backlog_events > 1000 and deriv(sayso_shipping_backlog_events[5m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Audit events are on one pod's disk alone}

      - alert: SaysoPolicyRefused
        expr: sayso_policy_error == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The policy on disk is not the one in force}

      # A series appears with its first count, which `increase` does not see. Hence the second half of these two.
      - alert: SaysoRuleErrors
        expr: >-
          increase(sayso_checks_total{reason="rule_error"}[10m]) > 0
          or (sayso_checks_total{reason="rule_error"} unless sayso_checks_total offset 10m)
        labels: {severity: warning}
        annotations: {summary: A rule fails and so denies calls}

      - alert: SaysoGrantMisused
        expr: >-
          increase(sayso_redemptions_total{reason=~"grant_invalid|grant_mismatch|grant_used"}[10m]) > 0
          or (sayso_redemptions_total{reason=~"grant_invalid|grant_mismatch|grant_used"}
          unless sayso_redemptions_total offset 10m)
        labels: {severity: warning}
        annotations: {summary: An executor was sent a grant that is false or spent or for another call}

      - alert: SaysoCredentialsRefused
        expr: increase(sayso_rpc_errors_total{code=~"Unauthenticated|PermissionDenied"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A caller keeps sending a wrong credential}

      - alert: SaysoLongFreeze
        expr: max by (job) (sayso_freezes) > 0
        for: 4h
        labels: {severity: info}
        annotations: {summary: Calls have been frozen for four hours}
