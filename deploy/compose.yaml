# A fleet of two on one machine: deploy/make-secrets && docker compose -f deploy/compose.yaml up --build --wait
name: sayso

# Folders rather than files are mounted, so that a file which is replaced is seen.
x-folder: &folder {type: bind, read_only: true, bind: {create_host_path: false}}
x-policy: &policy {<<: *folder, source: ./kubernetes/agent/policy, target: /etc/sayso/policy}
x-tokens: &tokens {<<: *folder, source: ./secrets/tokens, target: /etc/sayso/tokens}
x-key: &key {<<: *folder, source: ./secrets/key, target: /etc/sayso/key}
x-tls: &tls {<<: *folder, source: ./secrets/tls, target: /etc/sayso/tls}
x-store: &store {<<: *folder, source: ./secrets/store, target: /etc/sayso/store}

x-sidecar: &sidecar
  build: {context: .., dockerfile: deploy/Dockerfile}
  command: [serve]
  environment:
    SAYSO_AGENT: ops
    SAYSO_POLICY: /etc/sayso/policy/policy.yaml
    SAYSO_STATE_DIR: /var/lib/sayso/state
    SAYSO_TOKENS_DIR: /etc/sayso/tokens
    SAYSO_SIGNING_KEY: /etc/sayso/key/signing.key
    SAYSO_TLS_CERT: /etc/sayso/tls/tls.crt
    SAYSO_TLS_KEY: /etc/sayso/tls/tls.key
    SAYSO_LISTEN: 0.0.0.0:7420
    SAYSO_HTTP: 0.0.0.0:7421
    # This traffic stays on the machine's own bridge.
    SAYSO_STORE: postgres://sayso@postgres:5432/sayso?sslmode=disable
    SAYSO_STORE_PASSWORD_FILE: /etc/sayso/store/password
  healthcheck:
    test: [CMD, sayso, status, --token-file, /etc/sayso/tokens/admin.token]
    interval: 5s
  depends_on:
    postgres: {condition: service_healthy}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 15s
  restart: unless-stopped

services:
  sayso-a:
    <<: *sidecar
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421"]
    volumes: [*policy, *tokens, *key, *tls, *store, "state-a:/var/lib/sayso"]
  sayso-b:
    <<: *sidecar
    ports: ["127.0.0.1:7430:7420", "127.0.0.1:7431:7421"]
    volumes: [*policy, *tokens, *key, *tls, *store, "state-b:/var/lib/sayso"]
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD_FILE: /etc/sayso/store/password
    healthcheck:
      # Over TCP, since the server that initialises the database listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sayso]
      interval: 2s
      retries: 30
    volumes: [*store, "database:/var/lib/postgresql/data"]
    restart: unless-stopped

volumes:
  state-a:
  state-b:
  database:
