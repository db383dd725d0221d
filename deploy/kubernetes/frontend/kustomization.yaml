# What the chat frontends' Deployments share.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

images:
  - {name: sayso, newName: sayso, newTag: 0.1.0}

patches:
  - path: frontend.yaml
    target: {kind: Deployment}
