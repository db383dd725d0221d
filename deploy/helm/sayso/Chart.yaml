apiVersion: v2
name: sayso
description: The Sayso sidecar for an agent or an executor, its chat frontends and its monitoring
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
