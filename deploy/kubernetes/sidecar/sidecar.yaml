# Made from the Helm chart by deploy/render-manifests. Edit your own copy freely.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {sayso/sidecar: "true"}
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
          image: "sayso:0.1.0"
          restartPolicy: Always
          args: [serve]
          envFrom:
            - configMapRef: {name: sayso-fleet}
          env:
            - {name: SAYSO_POLICY, value: /etc/sayso/policy/policy.yaml}
            # An emptyDir is open to every user, so the sidecar makes a folder of its own in it.
            - {name: SAYSO_STATE_DIR, value: /var/lib/sayso/state}
            - {name: SAYSO_SOCKET, value: /run/sayso/sayso.sock}
            - {name: SAYSO_SOCKET_MODE, value: "0660"}
            - {name: SAYSO_TOKENS_DIR, value: /etc/sayso/tokens}
            - {name: SAYSO_SIGNING_KEY, value: /etc/sayso/key/signing.key}
            - {name: SAYSO_STORE_PASSWORD_FILE, value: /etc/sayso/store/password}
            - {name: SAYSO_TLS_CERT, value: /etc/sayso/tls/tls.crt}
            - {name: SAYSO_TLS_KEY, value: /etc/sayso/tls/tls.key}
            - {name: SAYSO_LISTEN, value: "0.0.0.0:7420"}
            - {name: SAYSO_HTTP, value: "0.0.0.0:7421"}
            # The kubelet probes the pod's address, not its loopback.
            - {name: SAYSO_PROBES, value: "0.0.0.0:7422"}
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
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              ephemeral-storage: 2Gi
              memory: 64Mi
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # No subPath, which would never see an update.
          volumeMounts:
            - {name: sayso-socket, mountPath: /run/sayso}
            - {name: sayso-state, mountPath: /var/lib/sayso}
            - {name: sayso-policy, mountPath: /etc/sayso/policy, readOnly: true}
            - {name: sayso-tokens, mountPath: /etc/sayso/tokens, readOnly: true}
            - {name: sayso-key, mountPath: /etc/sayso/key, readOnly: true}
            - {name: sayso-store, mountPath: /etc/sayso/store, readOnly: true}
            - {name: sayso-tls, mountPath: /etc/sayso/tls, readOnly: true}
      volumes:
        - {name: sayso-socket, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        # Without a sizeLimit, since an eviction would lose the audit that is not yet shipped.
        - {name: sayso-state, emptyDir: {}}
        - {name: sayso-policy, configMap: {name: sayso-policy}}
        # 288 is 0440. The files belong to root, and the sidecar reads them through fsGroup.
        - {name: sayso-tokens, secret: {secretName: "sayso-tokens", defaultMode: 288}}
        - {name: sayso-key, secret: {secretName: "sayso-key", defaultMode: 288}}
        - {name: sayso-store, secret: {secretName: "sayso-store", defaultMode: 288}}
        - {name: sayso-tls, secret: {secretName: "sayso-tls", defaultMode: 288}}
