{{- if and .Values.podMonitor.enabled (include "sayso.hasSidecar" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote .Values.name }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels: {{ include "sayso.selector" . }}
  podMetricsEndpoints:
    - port: sayso-https
      scheme: https
      tlsConfig:
        serverName: {{ quote .Values.podMonitor.serverName }}
        ca:
          secret: {name: {{ quote .Values.secrets.tls }}, key: {{ quote .Values.podMonitor.caKey }}}
      # The alerts select by the job, and the dashboard by the agent.
      relabelings:
        - {action: replace, targetLabel: job, replacement: sayso}
        - {action: replace, targetLabel: agent, replacement: {{ quote .Values.sidecar.agent }}}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote .Values.name }}
  labels: {{ toJson .Values.alerts.labels }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Values.name }}-dashboard
  labels: {{ toJson .Values.dashboard.labels }}
data:
  sayso.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
