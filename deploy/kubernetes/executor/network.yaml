# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: "executor"}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "executor"}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "sayso"}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: agent
      ports: [{port: 8443}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "monitoring"}
      ports: [{port: 7421}]
---
# Where the agent sends a call with its grant. The sidecar here has no Service.
apiVersion: v1
kind: Service
metadata: {name: "executor"}
spec:
  selector: {app.kubernetes.io/name: "executor"}
  ports:
    - {name: calls, port: 8443, targetPort: 8443}
