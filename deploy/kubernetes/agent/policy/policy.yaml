version: 1
unlisted_tools: deny

roles:
  operator: [bob@example.com]
  admin: [alice@example.com]

tools:
  list_pods: {level: read}
  scale_deployment: {level: confirm, reason: changes the number of pods}

audit:
  max_size: 1GiB # within the pod's request for ephemeral storage
