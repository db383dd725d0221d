# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: "google-chat"}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "google-chat"}
  policyTypes: [Ingress]
  ingress:
    # Your ingress controller's namespace. The last hop is plain HTTP, and Google's token does not cover the body.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "ingress"}
      ports: [{port: 7422}]
---
apiVersion: v1
kind: Service
metadata: {name: "google-chat"}
spec:
  selector: {app.kubernetes.io/name: "google-chat"}
  ports:
    - {name: events, port: 7422, targetPort: 7422}
---
# Google needs a certificate for your host from a public authority.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: "google-chat"}
spec:
  tls:
    - {hosts: ["sayso-chat.example.com"], secretName: "sayso-chat-tls"}
  rules:
    - host: "sayso-chat.example.com"
      http:
        paths:
          - path: /google-chat/events
            pathType: Exact
            backend:
              service: {name: "google-chat", port: {name: events}}
