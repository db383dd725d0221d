{{- define "sayso.googleChatDeployment" -}}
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
        - name: frontend
          # The Ingress ends TLS.
          args: [google-chat, --behind-proxy]
          env:
            # Your project, domain and space. An add-on also needs SAYSO_GOOGLE_URL, and SAYSO_GOOGLE_ADD_ON set to "true".
            - {name: SAYSO_GOOGLE_PROJECT_NUMBER, value: {{ quote .Values.googleChat.projectNumber }}}
            - {name: SAYSO_GOOGLE_DOMAIN, value: {{ quote .Values.googleChat.domain }}}
            {{- with .Values.googleChat.space }}
            - {name: SAYSO_GOOGLE_SPACE, value: {{ quote . }}}
            {{- end }}
            - {name: SAYSO_GOOGLE_KEY_FILE, value: /etc/sayso/google-chat/key.json}
            - {name: SAYSO_CHAT_LISTEN, value: "{{ include "sayso.anyAddress" . }}:7422"}
          ports:
            - {name: events, containerPort: 7422}
          # It listens only once it has reached a sidecar, so a liveness probe would end it while it waits.
          readinessProbe:
            httpGet: {path: /healthz, port: 7422}
            periodSeconds: 2
          volumeMounts:
            - {name: sayso-google-chat, mountPath: /etc/sayso/google-chat, readOnly: true}
      volumes:
        - {name: sayso-google-chat, secret: {secretName: {{ quote .Values.secrets.googleChat }}, defaultMode: 288}}
{{- end }}

{{- define "sayso.googleChatNetwork" -}}
{{- $name := include "sayso.workloadName" . -}}
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports:
    - {name: events, port: 7422, targetPort: 7422}
{{- with .Values.googleChat.ingress }}
{{- if .host }}
---
# Google needs a certificate for your host from a public authority.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: {{ $name }}{{ with .annotations }}, annotations: {{ toJson . }}{{ end }}}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .secretName }}}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /google-chat/events
            pathType: Exact
            backend:
              service: {name: {{ $name }}, port: {name: events}}
{{- end }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  policyTypes: [Ingress]
  ingress:
    # Your ingress controller's namespace. The last hop is plain HTTP, and Google's token does not cover the body.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.ingressNamespace }}}
      ports: [{port: 7422}]
    {{- range .Values.networkPolicy.ingress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
