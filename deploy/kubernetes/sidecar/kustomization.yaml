# Adds the sidecar to each Deployment that is labelled sayso/sidecar=true.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

images:
  - {name: sayso, newName: sayso, newTag: 0.1.0}

configMapGenerator:
  - name: sayso-fleet
    literals:
      - SAYSO_AGENT=ops
      - SAYSO_STORE=postgres://sayso@db.example.com:5432/sayso?sslmode=verify-full&sslrootcert=/etc/sayso/store/ca.crt

patches:
  - path: sidecar.yaml
    target: {kind: Deployment, labelSelector: sayso/sidecar=true}
