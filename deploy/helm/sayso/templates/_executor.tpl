{{- define "sayso.executorAccount" -}}
# Bind the rights to write to this account, and to no other.
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ include "sayso.workloadName" . }}}
{{- end }}

{{- define "sayso.executorDeployment" -}}
{{ include "sayso.deployment" . }}
      serviceAccountName: {{ include "sayso.workloadName" . }}
      containers:
        - name: executor
          {{- include "sayso.container" . | nindent 10 }}
            - {name: SAYSO_TOKEN_FILE, value: /etc/executor/executor.token}
          ports:
            - {name: calls, containerPort: {{ .Values.executor.port }}}
          {{- include "sayso.securityContext" 10003 | nindent 10 }}
          volumeMounts:
            - {name: sayso-socket, mountPath: /run/sayso, readOnly: true}
            - {name: executor-token, mountPath: /etc/executor, readOnly: true}
      volumes:
        - name: executor-token
          secret:
            secretName: {{ quote .Values.secrets.tokens }}
            items: [{key: executor.token, path: executor.token}]
            defaultMode: 288 # 0440
{{- end }}

{{- define "sayso.executorNetwork" -}}
{{- $name := include "sayso.workloadName" . }}
{{- $port := .Values.executor.port }}
{{- /* The Deployment of another chart is known only by the labels that come with the sidecar. */}}
{{- $pods := ternary (include "sayso.selector" .) (printf "{app.kubernetes.io/name: %s}" $name) (empty .Values.workload.image) -}}
# Where the agent sends a call with its grant. The sidecar here has no Service.
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {{ $pods }}
  ports:
    - {name: calls, port: {{ $port }}, targetPort: {{ $port }}}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}}
spec:
  podSelector:
    matchLabels: {{ $pods }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.agentNamespace }}}
          podSelector:
            matchLabels: {{- .Values.networkPolicy.agentLabels | default (dict "app.kubernetes.io/name" "agent") | toYaml | nindent 14 }}
      ports: [{port: {{ $port }}}]
    {{- include "sayso.otherIngress" . | nindent 4 }}
{{- end }}
{{- end }}
