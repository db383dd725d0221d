# Rules to copy. policy.test.yaml, beside this file, shows what each one does.
version: 1

roles:
  operator: [bob@example.com, "group:sre", "service:alerts"]
  admin: [alice@example.com, carol@example.com]

tools:
  get_logs: {level: read}
  run_query: {level: destructive, sql: {argument: query, dialect: postgres}}
  scale_deployment: {level: confirm}
  restart_deployment: {level: confirm}
  rollback_deployment: {level: confirm}
  send_email: {level: confirm}
  delete_volume: {level: destructive}
  read_file: {level: read, reads: [path]}
  write_file: {level: confirm, writes: [path]}
  fetch_page: {level: read, urls: [url]}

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

  # Forbid an optional flag. It may be absent or null.
  - name: no-force
    when: args.?force.orValue(false) == true
    effect: deny

  # Look at every recipient. The pattern covers the whole text, which could otherwise hold a second address.
  - name: mail-stays-inside
    tools: [send_email]
    unless: >-
      [args.to, args.?cc.orValue(null), args.?bcc.orValue(null)].all(field, field == null
        || field.all(address, address.lowerAscii().matches(r"^[a-z0-9._+-]+@example\.com$")))
    effect: deny

  # Keep files within a folder. The paths come with `..` resolved, but no link is followed.
  # An opaque call may touch more than its lists show, so this rule and those for hosts and tables ask about that too.
  - name: files-stay-in-the-app
    tools: [read_file, write_file]
    unless: >-
      !call.opaque && (call.reads + call.writes).all(path, path.startsWith("/srv/app/"))
    effect: deny

  # Connect only to a domain and its subdomains.
  - name: known-hosts
    tools: [fetch_page]
    unless: >-
      !call.opaque && call.hosts.all(host, host == "example.com" || host.endsWith(".example.com"))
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

  # Hold a sensitive read for someone else's approval, however the query spells the table. List its views too.
  - name: personal-data
    tools: [run_query]
    when: call.opaque || "customers" in call.tables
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
