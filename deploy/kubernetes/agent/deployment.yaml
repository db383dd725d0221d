# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "agent"
  labels: {sayso/sidecar: "true"}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: "agent"}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "agent"}
    spec:
      # An account that could read this namespace's Secrets, or exec in its pods, could approve its own calls.
      automountServiceAccountToken: false
      containers:
        - name: agent
          # Your agent's image and command.
          image: "sayso:0.1.0"
          command:
            - sh
            - -c
            - trap exit TERM; sleep infinity & wait
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
          env:
            - {name: SAYSO_SOCKET, value: /run/sayso/sayso.sock}
          securityContext:
            runAsUser: 10002
            runAsGroup: 10002
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Read-only, so that the agent can connect to the socket but not replace it.
            - {name: sayso-socket, mountPath: /run/sayso, readOnly: true}
