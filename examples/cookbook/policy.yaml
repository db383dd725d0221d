# Rules to copy. policy.test.yaml, beside this file, shows what each one does.
version: 1

roles:
  operator: [bob@example.com, "group:sre", "service:alerts"]
  admin: [alice@example.com, carol@example.com]

tools:
  get_logs: {level: read}
  run_query: {level: read, lint_exempt: its database user can only select}
  scale_deployment: {level: confirm}
  restart_deployment: {level: confirm}
  rollback_deployment: {level: confirm}
  send_email: {level: confirm}
  delete_volume: {level: destructive}

rules:
  # Keep changes within some namespaces. A call with no namespace is denied too.
  - name: namespaces
    tools: ["*_deployment", delete_volume]
    unless: args.namespace in ["web", "payments"]
    effect: deny

  # Bound a number.
  - name: replicas
    tools: [scale_deployment]
    unless: args.replicas >= 1 && args.replicas <= 20
    effect: deny
    message: a Deployment runs between 1 and 20 replicas

  # Forbid an optional flag.
  - name: no-force
    when: has(args.force) && args.force
    effect: deny

  # Look at every item of a list.
  - name: mail-stays-inside
    tools: [send_email]
    unless: args.to.all(address, address.endsWith("@example.com"))
    effect: deny

  # Nothing irreversible at the weekend, in UTC. Sunday is 0.
  - name: weekdays
    levels: [destructive]
    when: now.getDayOfWeek() in [0, 6]
    effect: deny

  # Two people where it matters.
  - name: two-people-for-payments
    tools: ["*_deployment", delete_volume]
    when: args.namespace == "payments"
    effect: require_approval
    quorum: {others: 1, role: admin}

  # Hold a sensitive read for someone else's approval.
  - name: personal-data
    tools: [run_query]
    when: args.table == "customers"
    effect: require_approval
    quorum: {requester: false, others: 1, role: admin}

  # Try a new tool without letting it run.
  - name: rollback-on-trial
    tools: [rollback_deployment]
    effect: propose

  # Let an alert restart web by itself...
  - name: alerts-restart-web
    tools: [restart_deployment]
    when: requester == "service:alerts" && args.namespace == "web"
    effect: unattended

  # ...but not in a loop.
  - name: restart-storm
    tools: [restart_deployment]
    effect: limit
    limit: {calls: 2, per: 10m}
