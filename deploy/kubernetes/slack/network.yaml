# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
# Socket Mode opens its own connections, so nothing is admitted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: "slack"}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "slack"}
  policyTypes: [Ingress]
