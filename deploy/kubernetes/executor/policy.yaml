# Applied when a grant is redeemed, whatever the agent's policy allowed.
version: 1
unlisted_tools: deny

roles:
  default: none # so a check on this sidecar allows nothing

tools:
  scale_deployment: {level: confirm}

rules:
  - name: namespaces
    unless: args.namespace in ["web", "checkout"]
    effect: deny
    message: only web and checkout may be changed

audit:
  max_size: 1GiB # within the pod's request for ephemeral storage
