{{ include "sayso.withSidecar" (list .Subcharts.sayso (include "shop.deployment" .)) }}

{{- define "shop.deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: shop}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shop}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: shop
          image: {{ quote .Values.image }}
          env:
            - {name: SAYSO_SOCKET, value: /run/sayso/sayso.sock}
          volumeMounts:
            - {name: sayso-socket, mountPath: /run/sayso, readOnly: true}
            - {name: scratch, mountPath: /tmp}
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: scratch, emptyDir: {}}
{{- end }}
