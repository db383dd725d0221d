# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
# Add a rule for any port that the agent itself serves. The kubelet's probes need none.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: "sayso"}
spec:
  podSelector:
    matchLabels: {sayso/sidecar: "true"}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sayso/client: "true"}
      ports: [{port: 7420}, {port: 7421}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "monitoring"}
      ports: [{port: 7421}]
---
# For frontends and admins. Both ports speak only TLS, and any pod can answer for the whole fleet.
apiVersion: v1
kind: Service
metadata: {name: "sayso"}
spec:
  selector: {sayso/sidecar: "true"}
  ports:
    - {name: grpc, port: 7420, targetPort: 7420, appProtocol: tls}
    - {name: https, port: 7421, targetPort: 7421, appProtocol: https}
