{{- define "sayso.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "sayso.anyAddress" -}}
{{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}
{{- end }}

{{- define "sayso.workloadName" -}}
{{ .Values.workload.name | default (printf "%s-%s" .Values.name .Values.component | trimPrefix "sayso-") | quote }}
{{- end }}

{{/* The labels of the pods that have this release's sidecar. */}}
{{- define "sayso.selector" -}}
{sayso/sidecar: {{ eq .Values.name "sayso" | ternary "true" .Values.name | quote }}}
{{- end }}

{{- define "sayso.hasSidecar" -}}
{{ if has .Values.component (list "agent" "executor") }}true{{ end }}
{{- end }}

{{/* Takes a user's id. */}}
{{- define "sayso.securityContext" -}}
securityContext:
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}

{{/*
Takes the chart's context, a parsed workload and a parsed patch, and prints the workload with the patch and `pod` merged in.
Lists are joined, with containers matched by name. Elsewhere the workload wins.
*/}}
{{- define "sayso.patched" -}}
{{- $object := index . 1 }}
{{- $patch := index . 2 }}
{{- $pod := $object.spec.template.spec }}
{{- $added := $patch.spec.template.spec }}
{{- range $key := list "initContainers" "volumes" }}
  {{- with get $added $key }}
    {{- $_ := set $pod $key (concat . (get $pod $key | default list)) }}
  {{- end }}
{{- end }}
{{- range $shared := $added.containers }}
  {{- range $own := $pod.containers }}
    {{- if eq $own.name $shared.name }}
      {{- $_ := set $own "env" (concat $shared.env $own.env) }}
      {{- $_ := set $own "volumeMounts" (concat $shared.volumeMounts $own.volumeMounts) }}
      {{- $_ := merge $own $shared }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $key, $value := (first .).Values.pod }}
  {{- if and $value (not (get $pod $key)) }}
    {{- $_ := set $pod $key $value }}
  {{- end }}
{{- end }}
{{- merge $object $patch | toYaml }}
{{- end }}
