apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sayso-executor
resources: [namespace.yaml, deployment.yaml, network.yaml]
components: [../sidecar]

configMapGenerator:
  - name: sayso-policy
    files: [policy.yaml]
    # The name stays the same, so a change is reloaded rather than rolled out.
    options: {disableNameSuffixHash: true}
