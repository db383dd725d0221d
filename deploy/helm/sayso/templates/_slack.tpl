{{- define "sayso.slackDeployment" -}}
{{- $name := include "sayso.workloadName" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
    spec:
      containers:
        # In Socket Mode it has no port to probe, and reconnects by itself.
        - name: frontend
          args: [slack]
          env:
            {{- with .Values.slack.channel }}
            # Your channel for approvals whose conversation is not in Slack.
            - {name: SAYSO_SLACK_CHANNEL, value: {{ quote . }}}
            {{- end }}
            - {name: SAYSO_SLACK_BOT_TOKEN_FILE, value: /etc/sayso/slack/bot-token}
            - {name: SAYSO_SLACK_APP_TOKEN_FILE, value: /etc/sayso/slack/app-token}
          volumeMounts:
            - {name: sayso-slack, mountPath: /etc/sayso/slack, readOnly: true}
      volumes:
        - {name: sayso-slack, secret: {secretName: {{ quote .Values.secrets.slack }}, defaultMode: 288}}
{{- end }}

{{- define "sayso.slackNetwork" -}}
{{- $name := include "sayso.workloadName" . -}}
{{- if .Values.networkPolicy.enabled -}}
# Socket Mode opens its own connections, so nothing is admitted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  policyTypes: [Ingress]
{{- end }}
{{- end }}
