apiVersion: v2
name: shop
description: A team's own chart, with the sidecar added
version: 0.1.0
dependencies:
  - {name: sayso, version: 0.1.0, repository: "file://../sayso"}
