{{- if eq .Values.component "agent" }}
{{ include "sayso.agentNetwork" . }}
{{- if .Values.workload.image }}
---
{{ include "sayso.withSidecar" (list . (include "sayso.agentDeployment" .)) }}
{{- end }}

{{- else if eq .Values.component "executor" }}
{{ include "sayso.executorNetwork" . }}
{{- if .Values.workload.image }}
---
{{ include "sayso.executorAccount" . }}
---
{{ include "sayso.withSidecar" (list . (include "sayso.executorDeployment" .)) }}
{{- end }}

{{- else if eq .Values.component "slack" }}
{{ include "sayso.slackNetwork" . }}
---
{{ include "sayso.asFrontend" (list . (include "sayso.slackDeployment" .)) }}

{{- else if eq .Values.component "google-chat" }}
{{ include "sayso.googleChatNetwork" . }}
---
{{ include "sayso.asFrontend" (list . (include "sayso.googleChatDeployment" .)) }}
{{- end }}
