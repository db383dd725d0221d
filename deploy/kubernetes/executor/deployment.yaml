# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
# Bind the rights to write to this account, and to no other.
apiVersion: v1
kind: ServiceAccount
metadata: {name: "executor"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "executor"
  labels: {sayso/sidecar: "true"}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: "executor"}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "executor"}
    spec:
      serviceAccountName: "executor"
      containers:
        - name: executor
          # Your executor's image and command.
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
            - {name: SAYSO_TOKEN_FILE, value: /etc/executor/executor.token}
          ports:
            - {name: calls, containerPort: 8443}
          securityContext:
            runAsUser: 10003
            runAsGroup: 10003
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sayso-socket, mountPath: /run/sayso, readOnly: true}
            - {name: executor-token, mountPath: /etc/executor, readOnly: true}
      volumes:
        - name: executor-token
          secret:
            secretName: "sayso-tokens"
            items: [{key: executor.token, path: executor.token}]
            defaultMode: 288 # 0440
