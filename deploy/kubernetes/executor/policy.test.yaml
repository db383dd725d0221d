version: 1
cases:
  - name: this sidecar redeems grants, and allows no check
    args: {namespace: web}
    table:
      alice@example.com: {scale_deployment: role_too_low}
