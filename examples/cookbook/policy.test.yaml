version: 1
cases:
  - name: who may use what
    args: {namespace: web, replicas: 3}
    table:
      alice@example.com: {get_logs: allow, scale_deployment: held, delete_volume: held}
      group:sre: {scale_deployment: held, delete_volume: role_too_low, rollback_deployment: propose_only}
      guest@example.com: {get_logs: allow, scale_deployment: role_too_low}

  - name: other namespaces are denied
    check: {tool: delete_volume, args: {namespace: kube-system}, subject: alice@example.com}
    expect: rule_denied
    rule: namespaces

  - name: so is a call that names none
    check: {tool: delete_volume, subject: alice@example.com}
    expect: rule_error

  - name: nothing scales to zero
    check: {tool: scale_deployment, args: {namespace: web, replicas: 0}, subject: bob@example.com}
    expect: rule_denied
    rule: replicas

  - name: force is denied
    check: {tool: get_logs, args: {force: true}}
    expect: rule_denied

  - name: one outside address stops an email
    story:
      - {check: {tool: send_email, args: {to: [a@example.com]}, subject: bob@example.com}, expect: held}
      - {check: {tool: send_email, args: {to: [a@example.com, b@example.org]}, subject: bob@example.com}, expect: deny}

  - name: no deleting on a Saturday
    now: 2030-01-05T12:00:00Z
    check: {tool: delete_volume, args: {namespace: web}, subject: alice@example.com}
    expect: deny
    rule: weekdays

  - name: payments takes two people, and the call must follow soon
    story:
      - {check: &restart {tool: restart_deployment, args: {namespace: payments}, subject: bob@example.com}, expect: held}
      - {reply: {subject: bob@example.com, text: approve}, expect: pending}
      - {reply: {subject: guest@example.com, text: approve}, expect: role_too_low}
      - {reply: {subject: carol@example.com, text: approve}, expect: approved}
      - wait: 3m
      - {check: *restart, expect: held}

  - name: nobody approves their own look at customers
    story:
      - {check: &query {tool: run_query, args: {table: customers}, subject: alice@example.com}, expect: held}
      - {reply: {subject: alice@example.com, text: approve}, expect: self_approval}
      - {reply: {subject: carol@example.com, text: no}, expect: rejected}
      - {check: *query, expect: approval_rejected}

  - name: an alert restarts web twice in ten minutes
    story:
      - {check: &alert {tool: restart_deployment, args: {namespace: web}, subject: "service:alerts"}, expect: unattended}
      - {check: *alert, expect: unattended}
      - {check: *alert, expect: rate_limited}
      - wait: 10m
      - {check: *alert, expect: unattended}
