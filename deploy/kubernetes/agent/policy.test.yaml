version: 1
policy: policy/policy.yaml
cases:
  - name: who may ask
    table:
      bob@example.com: {list_pods: allow, scale_deployment: held, delete_volume: unknown_tool}
      carol@example.com: {list_pods: allow, scale_deployment: role_too_low}
