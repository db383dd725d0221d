apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sayso-google-chat
resources: [namespace.yaml, deployment.yaml, network.yaml]
components: [../frontend]
