# Apart from the agent's, so that whoever may edit the agent cannot edit the executor or its policy.
apiVersion: v1
kind: Namespace
metadata:
  name: sayso-executor
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
