{{- if include "sayso.hasSidecar" . }}
{{- /* Not in the schema, whose error would print the value. */}}
{{- if regexMatch "://[^/@]*:[^/]*@|[?&]password=" .Values.sidecar.store }}
  {{- fail "sidecar.store holds a password, which a ConfigMap would expose: put it in the store's Secret" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.name }}-fleet}
data:
  SAYSO_AGENT: {{ quote .Values.sidecar.agent }}
  SAYSO_STORE: {{ quote .Values.sidecar.store }}
{{- with .Values.policy.files }}
---
# No checksum of it is on the pods, so a change is reloaded rather than rolled out.
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $.Values.name }}-policy}
data:
  {{- range $path, $text := . }}
  {{ include "sayso.policyKey" $path | quote }}: {{ quote $text }}
  {{- end }}
{{- end }}
{{- end }}
