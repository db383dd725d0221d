{{- define "sayso.agentDeployment" -}}
{{ include "sayso.deployment" . }}
      # An account that could read this namespace's Secrets, or exec in its pods, could approve its own calls.
      automountServiceAccountToken: false
      containers:
        - name: agent
          {{- include "sayso.container" . | nindent 10 }}
          {{- include "sayso.securityContext" 10002 | nindent 10 }}
          volumeMounts:
            # Read-only, so that the agent can connect to the socket but not replace it.
            - {name: sayso-socket, mountPath: /run/sayso, readOnly: true}
{{- end }}

{{- define "sayso.agentNetwork" -}}
# For frontends and admins. Both ports speak only TLS, and any pod can answer for the whole fleet.
apiVersion: v1
kind: Service
metadata: {name: {{ quote .Values.name }}}
spec:
  selector: {{ include "sayso.selector" . }}
  ports:
    - {name: grpc, port: 7420, targetPort: 7420, appProtocol: tls}
    - {name: https, port: 7421, targetPort: 7421, appProtocol: https}
{{- if .Values.networkPolicy.enabled }}
---
# Add a rule for any port that the agent itself serves. The kubelet's probes need none.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ quote .Values.name }}}
spec:
  podSelector:
    matchLabels: {{ include "sayso.selector" . }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sayso/client: "true"}
      ports: [{port: 7420}, {port: 7421}]
    {{- include "sayso.otherIngress" . | nindent 4 }}
{{- end }}
{{- end }}
