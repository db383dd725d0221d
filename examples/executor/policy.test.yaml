version: 1
cases:
  - name: who may ask
    args: {namespace: web, to_replicas: 3}
    table:
      alice@example.com: {scale_deployment: held, rollback_deployment: held}
      bob@example.com: {restart_deployment: held, rollback_deployment: role_too_low}
      carol@example.com: {scale_deployment: role_too_low}

  - name: other namespaces are out of bounds
    check: {tool: restart_deployment, args: {namespace: billing}, subject: alice@example.com}
    expect: rule_denied
    rule: namespaces

  - name: nothing scales to zero
    check: {tool: scale_deployment, args: {namespace: web, to_replicas: 0}, subject: alice@example.com}
    expect: rule_denied
    rule: replicas
