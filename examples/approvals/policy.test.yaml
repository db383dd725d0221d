version: 1
cases:
  - name: an approval stands for one namespace, and for as long as was chosen
    story:
      - check: {tool: scale_deployment, args: {namespace: web, replicas: 2}, subject: bob@example.com}
        expect: held
        approval: {offer: similar-scaling, scope: [scale in web]}
      - {approve: {subject: bob@example.com, for: 2h}, expect: not_offered}
      - {approve: {subject: bob@example.com, for: 30m}, expect: approved}
      - check: &web {tool: scale_deployment, args: {namespace: web, replicas: 5}, subject: bob@example.com}
        expect: standing_approval
        rule: similar-scaling
      - {check: {tool: scale_deployment, args: {namespace: db, replicas: 5}, subject: bob@example.com}, expect: held}
      - wait: 30m
      - {check: *web, expect: held}

  - name: an approval stands for as many calls as were chosen
    story:
      - {check: &tests {tool: Bash, args: {command: cargo test}, subject: bob@example.com}, expect: held}
      - {approve: {subject: bob@example.com, for: 1h, calls: 1}, expect: approved}
      - {check: *tests, expect: approved}
      - {check: *tests, expect: standing_approval}
      - {check: *tests, expect: held}

  - name: a destructive command is asked about every time
    check: {tool: Bash, args: {command: git push --force}, subject: alice@example.com}
    expect: held
    approval: {offer: none}

  - name: a person approves fewer replicas
    story:
      - {check: *web, expect: held}
      - {approve: {subject: bob@example.com, set: {replicas: 3}}, expect: approved}
      - {check: *web, expect: approval_changed}
      - {check: {tool: scale_deployment, args: {namespace: web, replicas: 3}, subject: bob@example.com}, expect: allow}

  - name: only a DBA is the second person for a migration
    story:
      - check: &migrate {tool: migrate, subject: bob@example.com}
        expect: held
        approval: {quorum: {others: 1, from: ["group:dba"]}, pending_for: 12h, valid_for: 1h, remind_every: 2h}
      - {approve: {subject: bob@example.com}, expect: pending}
      - {approve: {subject: alice@example.com}, expect: not_named}
      - wait: 11h
      - {approve: {subject: dana@example.com}, expect: approved}
      - wait: 59m
      - {check: *migrate, expect: allow}

  - name: on call steps in after ten minutes
    story:
      - check: &restart {tool: restart_deployment, subject: bob@example.com}
        expect: held
        approval: {quorum: {instead: ["group:oncall"], after: 10m}, pending_for: 15m}
      - {approve: {subject: carol@example.com}, expect: not_requester}
      - wait: 10m
      - {approve: {subject: carol@example.com}, expect: approved}
      - {check: *restart, expect: allow}
