{{/* Takes the chart's context and a frontend's Deployment, and prints it with what the frontends share. */}}
{{- define "sayso.asFrontend" -}}
{{ include "sayso.patched" (list (first .) (fromYaml (last .)) (include "sayso.frontendPatch" (first .) | fromYaml)) }}
{{- end }}

{{- define "sayso.frontendPatch" -}}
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
          image: {{ include "sayso.image" . }}
          env:
            - {name: SAYSO_ADDRESS, value: {{ quote .Values.frontend.address }}}
            - {name: SAYSO_TOKEN_FILE, value: /etc/sayso/client/approver.token}
            - {name: SAYSO_TLS_CA, value: /etc/sayso/client/ca.crt}
            {{- range .Values.frontend.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{- toYaml .Values.frontend.resources | nindent 12 }}
          {{- include "sayso.securityContext" 10001 | nindent 10 }}
          volumeMounts:
            - {name: sayso-client, mountPath: /etc/sayso/client, readOnly: true}
      volumes:
        # 288 is 0440. The files belong to root, and the frontend reads them through fsGroup.
        - {name: sayso-client, secret: {secretName: {{ quote .Values.secrets.client }}, defaultMode: 288}}
{{- end }}
