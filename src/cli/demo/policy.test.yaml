version: 1
cases:
  - name: the demo's cast
    table:
      alice@example.com: {get_deployment: allow, patch_deployment: held}
      carol@example.com: {get_deployment: allow, patch_deployment: role_too_low}
