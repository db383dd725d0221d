{{/* What the agent's objects and the executor's share. */}}

{{/* Up to the pod's spec. */}}
{{- define "sayso.deployment" -}}
{{- $name := include "sayso.workloadName" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {sayso/sidecar: "true"}
spec:
  replicas: {{ .Values.workload.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
    spec:
{{- end }}

{{/* It ends in the list of variables. */}}
{{- define "sayso.container" -}}
# Your {{ .Values.component }}'s image and command.
{{- with .Values.workload }}
image: {{ quote .image }}
{{- with .command }}
command: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .args }}
args: {{- toYaml . | nindent 2 }}
{{- end }}
resources: {{- toYaml .resources | nindent 2 }}
env:
  {{- range .env }}
  - {{ toJson . }}
  {{- end }}
  - {name: SAYSO_SOCKET, value: /run/sayso/sayso.sock}
{{- end }}
{{- end }}

{{- define "sayso.otherIngress" -}}
- from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.monitoringNamespace }}}
  ports: [{port: 7421}]
{{- range .Values.networkPolicy.ingress }}
- {{ toJson . }}
{{- end }}
{{- end }}
