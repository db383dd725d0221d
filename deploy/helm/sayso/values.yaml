# What this release is: agent, executor, slack, google-chat, or none for monitoring alone.
# Give each its own namespace, since whoever may edit one could otherwise use the others' tokens.
component: agent

# Begins the names of the release's objects. Change it for a second agent in one namespace.
name: sayso

image:
  repository: sayso
  tag: "" # the chart's appVersion

# For every pod that the chart makes or adds the sidecar to. The pod's own settings win.
pod:
  imagePullSecrets: []
  nodeSelector: {}
  tolerations: []
  affinity: {}

# You create these. docs/operations.md says what each holds.
secrets:
  tokens: sayso-tokens
  key: sayso-key
  store: sayso-store
  tls: sayso-tls
  client: sayso-client
  slack: sayso-slack
  googleChat: sayso-google-chat
  # A Secret's key cannot hold @. For people's tokens, list every token: {key: alice, path: person.alice@example.com.token}
  tokenItems: []

sidecar:
  # The agent's name, which its executor's sidecars share.
  agent: ""
  # postgres://sayso@db.example.com:5432/sayso?sslmode=verify-full&sslrootcert=/etc/sayso/store/ca.crt
  store: ""
  # More variables, as in a container: {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring:4318"}
  env: []
  # For the sidecar alone, such as a collector's CA or an identity provider's secret.
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 64Mi, ephemeral-storage: 2Gi}
    limits: {memory: 256Mi}

# These share one folder, /etc/sayso/policy.
policy:
  # The file that the sidecar loads. The others are what it includes, its manifests and its groups.
  main: policy.yaml
  # Text by path, such as org.yaml and ops/policy.yaml.
  files: {}
  # ConfigMaps that you manage, as in a projected volume: {name: org-policy, items: [{key: org.yaml, path: org.yaml}]}
  configMaps: []

# The agent's or the executor's Deployment. Leave the image empty if your own chart has one.
workload:
  name: "" # the component
  image: ""
  command: []
  args: []
  env: []
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}

executor:
  # Where it takes calls.
  port: 8443

frontend:
  address: sayso.sayso.svc:7420
  env: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

slack:
  # For approvals whose conversation is not in Slack.
  channel: ""

googleChat:
  projectNumber: ""
  domain: ""
  # For approvals whose conversation is not in Chat.
  space: ""
  # With no host, there is no Ingress.
  ingress: {host: "", className: "", secretName: sayso-chat-tls, annotations: {}}

# Listen on [::] in place of 0.0.0.0.
ipv6: false

networkPolicy:
  enabled: true
  monitoringNamespace: monitoring
  # Google Chat's frontend admits this one.
  ingressNamespace: ingress
  # An executor admits these pods.
  agentNamespace: sayso
  agentLabels: {} # app.kubernetes.io/name: agent
  # More ingress rules. The policy covers the whole pod, so add one for any port that the agent serves.
  ingress: []

# These two need the Prometheus Operator. `labels` are for its selectors.
podMonitor:
  enabled: false
  labels: {}
  # A name in the sidecars' certificate, and the key of its CA in the TLS Secret: ca.crt for cert-manager.
  serverName: sayso.sayso.svc
  caKey: tls.crt
alerts:
  enabled: false
  labels: {}

# A ConfigMap, for the loader in Grafana's own chart.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
