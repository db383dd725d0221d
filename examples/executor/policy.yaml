version: 1
unlisted_tools: deny

roles:
  default: none
  operator: [bob@example.com]
  admin: [alice@example.com]

tools:
  scale_deployment: {level: confirm, reason: changes the number of pods}
  restart_deployment: {level: confirm, reason: replaces every pod}
  rollback_deployment: {level: destructive, reason: replaces every pod with an earlier revision}

approvals:
  grant_for: 60s

# Deny rules apply when the agent asks, and again when the executor redeems the grant.
rules:
  - name: namespaces # rbac.yaml binds the same two
    unless: args.namespace in ["web", "checkout"]
    effect: deny
    message: only web and checkout may be changed
  - name: replicas
    tools: [scale_deployment]
    unless: args.to_replicas >= 1 && args.to_replicas <= 10
    effect: deny
    message: a Deployment runs between 1 and 10 replicas
