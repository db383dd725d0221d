# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  # Two at once would each post a card.
  replicas: 1
  strategy: {type: Recreate}
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: frontend
          image: "sayso:0.1.0"
          env:
            - {name: SAYSO_ADDRESS, value: "sayso.sayso.svc:7420"}
            - {name: SAYSO_TOKEN_FILE, value: /etc/sayso/client/approver.token}
            - {name: SAYSO_TLS_CA, value: /etc/sayso/client/ca.crt}
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sayso-client, mountPath: /etc/sayso/client, readOnly: true}
      volumes:
        # 288 is 0440. The files belong to root, and the frontend reads them through fsGroup.
        - {name: sayso-client, secret: {secretName: "sayso-client", defaultMode: 288}}
