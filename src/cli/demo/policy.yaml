version: 1
roles:
  default: viewer
  admin: [alice@example.com, bob@example.com]
tools:
  get_deployment: {level: read}
  patch_deployment: {level: destructive, reason: replaces the running pods}
