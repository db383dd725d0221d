# Placeholders for every component. The plain manifests are made with these.
sidecar:
  agent: ops
  store: postgres://sayso@db.example.com:5432/sayso?sslmode=verify-full&sslrootcert=/etc/sayso/store/ca.crt

workload:
  image: sayso:0.1.0
  command: [sh, -c, "trap exit TERM; sleep infinity & wait"]

slack:
  channel: C0123ABCD

googleChat:
  projectNumber: "123456789012"
  domain: example.com
  space: spaces/AAAA1234
  ingress: {host: sayso-chat.example.com}
