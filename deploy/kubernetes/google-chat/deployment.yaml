# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
apiVersion: apps/v1
kind: Deployment
metadata: {name: "google-chat"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: "google-chat"}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "google-chat"}
    spec:
      containers:
        - name: frontend
          # The Ingress ends TLS.
          args: [google-chat, --behind-proxy]
          env:
            # Your project, domain and space. An add-on also needs SAYSO_GOOGLE_URL, and SAYSO_GOOGLE_ADD_ON set to "true".
            - {name: SAYSO_GOOGLE_PROJECT_NUMBER, value: "123456789012"}
            - {name: SAYSO_GOOGLE_DOMAIN, value: "example.com"}
            - {name: SAYSO_GOOGLE_SPACE, value: "spaces/AAAA1234"}
            - {name: SAYSO_GOOGLE_KEY_FILE, value: /etc/sayso/google-chat/key.json}
            - {name: SAYSO_CHAT_LISTEN, value: "0.0.0.0:7422"}
          ports:
            - {name: events, containerPort: 7422}
          # It listens only once it has reached a sidecar, so a liveness probe would end it while it waits.
          readinessProbe:
            httpGet: {path: /healthz, port: 7422}
            periodSeconds: 2
          volumeMounts:
            - {name: sayso-google-chat, mountPath: /etc/sayso/google-chat, readOnly: true}
      volumes:
        - {name: sayso-google-chat, secret: {secretName: "sayso-google-chat", defaultMode: 288}}
