{{/*
Prints a Deployment, StatefulSet or Job with the sidecar added. From a chart that depends on this one:

  {{ include "sayso.withSidecar" (list .Subcharts.sayso (include "my.deployment" .)) }}
*/}}
{{- define "sayso.withSidecar" -}}
{{- $sayso := first . }}
{{- $values := $sayso.Values }}
{{- $object := fromYaml (last .) }}
{{- $pod := dig "spec" "template" "spec" dict $object }}
{{- /* fromYaml would drop every document but the first. */}}
{{- if or (not $pod) (contains "\n---" (trim (last .))) }}
  {{- fail (printf "sayso.withSidecar takes one YAML document that has spec.template.spec. %s" (get $object "Error")) }}
{{- end }}
{{- if not (include "sayso.hasSidecar" $sayso) }}
  {{- fail "sayso.withSidecar needs the component agent or executor" }}
{{- end }}
{{- if not (and $values.sidecar.agent $values.sidecar.store) }}
  {{- fail "set sidecar.agent and sidecar.store" }}
{{- end }}
{{- if not (or (hasKey $values.policy.files $values.policy.main) $values.policy.configMaps) }}
  {{- fail (printf "policy.main is %s, which is not in policy.files, and there are no policy.configMaps" $values.policy.main) }}
{{- end }}

{{- $patch := include "sayso.sidecarPatch" $sayso | fromYaml }}
{{- if $pod.shareProcessNamespace }}
  {{- fail "shareProcessNamespace could show the sidecar's secrets to the other containers" }}
{{- end }}
{{- range $container := concat $pod.containers ($pod.initContainers | default list) }}
  {{- range $mount := $container.volumeMounts }}
    {{- range $volume := $patch.spec.template.spec.volumes }}
      {{- if and (eq $mount.name $volume.name) (not (and (eq $mount.name "sayso-socket") $mount.readOnly)) }}
        {{- fail (printf "%s mounts %s: of the sidecar's volumes it may have only sayso-socket, with readOnly" $container.name $mount.name) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Variables are read only at the start, so a change to them must replace the pods. */}}
{{- $checksum := list $values.sidecar.agent $values.sidecar.store | toJson | sha256sum }}
{{- $_ := set $patch.spec.template.metadata "annotations" (dict "sayso/fleet-checksum" $checksum) }}
{{- include "sayso.patched" (list $sayso $object $patch) }}
{{- end }}

{{- define "sayso.sidecarPatch" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {{ include "sayso.selector" . }}
    spec:
      # The sidecar is stopped last, and needs 10 s of this.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        # Every container joins this group, which owns the volumes and so the socket. What keeps a secret from a
        # container is therefore that it does not mount it.
        fsGroup: 10000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: sayso
          image: {{ include "sayso.image" . }}
          restartPolicy: Always
          args: [serve]
          envFrom:
            - configMapRef: {name: {{ .Values.name }}-fleet}
          env:
            - {name: SAYSO_POLICY, value: /etc/sayso/policy/{{ .Values.policy.main }}}
            # An emptyDir is open to every user, so the sidecar makes a folder of its own in it.
            - {name: SAYSO_STATE_DIR, value: /var/lib/sayso/state}
            - {name: SAYSO_SOCKET, value: /run/sayso/sayso.sock}
            - {name: SAYSO_SOCKET_MODE, value: "0660"}
            - {name: SAYSO_TOKENS_DIR, value: /etc/sayso/tokens}
            - {name: SAYSO_SIGNING_KEY, value: /etc/sayso/key/signing.key}
            - {name: SAYSO_STORE_PASSWORD_FILE, value: /etc/sayso/store/password}
            - {name: SAYSO_TLS_CERT, value: /etc/sayso/tls/tls.crt}
            - {name: SAYSO_TLS_KEY, value: /etc/sayso/tls/tls.key}
            - {name: SAYSO_LISTEN, value: "{{ include "sayso.anyAddress" . }}:7420"}
            - {name: SAYSO_HTTP, value: "{{ include "sayso.anyAddress" . }}:7421"}
            # The kubelet probes the pod's address, not its loopback.
            - {name: SAYSO_PROBES, value: "{{ include "sayso.anyAddress" . }}:7422"}
            {{- range .Values.sidecar.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: sayso-grpc, containerPort: 7420}
            - {name: sayso-https, containerPort: 7421}
            - {name: sayso-probes, containerPort: 7422}
          # The other containers start once this passes, so their first call is answered.
          startupProbe:
            httpGet: {path: /readyz, port: 7422}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: 7422}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 7422}
            periodSeconds: 10
            timeoutSeconds: 3
          # No CPU limit: throttling would delay every tool call.
          resources: {{- toYaml .Values.sidecar.resources | nindent 12 }}
          {{- include "sayso.securityContext" 10001 | nindent 10 }}
          # No subPath, which would never see an update.
          volumeMounts:
            - {name: sayso-socket, mountPath: /run/sayso}
            - {name: sayso-state, mountPath: /var/lib/sayso}
            - {name: sayso-policy, mountPath: /etc/sayso/policy, readOnly: true}
            - {name: sayso-tokens, mountPath: /etc/sayso/tokens, readOnly: true}
            - {name: sayso-key, mountPath: /etc/sayso/key, readOnly: true}
            - {name: sayso-store, mountPath: /etc/sayso/store, readOnly: true}
            - {name: sayso-tls, mountPath: /etc/sayso/tls, readOnly: true}
            {{- range .Values.sidecar.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: sayso-socket, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        # Without a sizeLimit, since an eviction would lose the audit that is not yet shipped.
        - {name: sayso-state, emptyDir: {}}
        - {name: sayso-policy, {{ include "sayso.policySource" . }}}
        # 288 is 0440. The files belong to root, and the sidecar reads them through fsGroup.
        {{- with .Values.secrets }}
        - {name: sayso-tokens, secret: {secretName: {{ quote .tokens }}, defaultMode: 288{{ with .tokenItems }}, items: {{ toJson . }}{{ end }}}}
        - {name: sayso-key, secret: {secretName: {{ quote .key }}, defaultMode: 288}}
        - {name: sayso-store, secret: {secretName: {{ quote .store }}, defaultMode: 288}}
        - {name: sayso-tls, secret: {secretName: {{ quote .tls }}, defaultMode: 288}}
        {{- end }}
        {{- range .Values.sidecar.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}

{{/* A ConfigMap's key cannot hold a slash. The schema admits no two paths that would share a key. */}}
{{- define "sayso.policyKey" -}}
{{ replace "/" "__" . }}
{{- end }}

{{/* Files are listed only if one is in a folder, since a change to the list replaces the pods. */}}
{{- define "sayso.policySource" -}}
{{- $paths := keys .Values.policy.files | sortAlpha }}
{{- $own := dict "name" (printf "%s-policy" .Values.name) }}
{{- if contains "/" (join "" $paths) }}
  {{- $items := list }}
  {{- range $paths }}
    {{- $items = append $items (dict "key" (include "sayso.policyKey" .) "path" .) }}
  {{- end }}
  {{- $_ := set $own "items" $items }}
{{- end }}
{{- with .Values.policy.configMaps }}
  {{- $sources := list }}
  {{- range ternary . (append . $own) (empty $paths) }}
    {{- $sources = append $sources (dict "configMap" .) }}
  {{- end -}}
  projected: {{ dict "sources" $sources | toJson }}
{{- else -}}
  configMap: {name: {{ $own.name }}{{ with $own.items }}, items: {{ toJson . }}{{ end }}}
{{- end }}
{{- end }}
