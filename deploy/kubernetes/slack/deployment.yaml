# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
apiVersion: apps/v1
kind: Deployment
metadata: {name: "slack"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: "slack"}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "slack"}
    spec:
      containers:
        # In Socket Mode it has no port to probe, and reconnects by itself.
        - name: frontend
          args: [slack]
          env:
            # Your channel for approvals whose conversation is not in Slack.
            - {name: SAYSO_SLACK_CHANNEL, value: "C0123ABCD"}
            - {name: SAYSO_SLACK_BOT_TOKEN_FILE, value: /etc/sayso/slack/bot-token}
            - {name: SAYSO_SLACK_APP_TOKEN_FILE, value: /etc/sayso/slack/app-token}
          volumeMounts:
            - {name: sayso-slack, mountPath: /etc/sayso/slack, readOnly: true}
      volumes:
        - {name: sayso-slack, secret: {secretName: "sayso-slack", defaultMode: 288}}
