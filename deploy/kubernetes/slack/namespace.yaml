# Not the agent's, since an approver token speaks for everyone.
apiVersion: v1
kind: Namespace
metadata:
  name: sayso-slack
  labels:
    # The sidecars' NetworkPolicy admits this.
    sayso/client: "true"
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
