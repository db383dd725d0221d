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
    story:
      - {check: {tool: get_logs, args: {force: true}}, expect: rule_denied, rule: no-force}
      - {check: {tool: get_logs, args: {force: null}}, expect: allow}

  - name: one outside address stops an email
    story:
      - check: {tool: send_email, args: {to: [a@example.com]}, subject: bob@example.com}
        expect: held
      - check: {tool: send_email, args: {to: [a@Example.com], cc: null, bcc: [b@example.com]}, subject: bob@example.com}
        expect: held
      - check: {tool: send_email, args: {to: [a@example.com, b@example.org]}, subject: bob@example.com}
        expect: rule_denied
      - check: {tool: send_email, args: {to: [a@example.com], cc: [b@example.org]}, subject: bob@example.com}
        expect: rule_denied
      - check: {tool: send_email, args: {to: [a@example.com], bcc: [b@example.org]}, subject: bob@example.com}
        expect: rule_denied
      - check: {tool: send_email, args: {to: ["b@example.org,a@example.com"]}, subject: bob@example.com}
        expect: rule_denied

  - name: files stay in the app
    story:
      - {check: {tool: read_file, args: {path: /srv/app/README.md}}, expect: allow}
      - {check: {tool: read_file, args: {path: README.md}, labels: {cwd: /srv/app}}, expect: allow}
      - {check: {tool: read_file, args: {path: /srv/app/../db/users}}, expect: rule_denied}
      - {check: {tool: read_file, args: {path: "file:///srv/db/users"}, subject: bob@example.com}, expect: rule_denied}
      - {check: {tool: write_file, args: {path: /srv/app/notes}, subject: bob@example.com}, expect: held}
      - {check: {tool: write_file, args: {path: /srv/app2/notes}, subject: bob@example.com}, expect: rule_denied}

  - name: only known hosts are fetched
    story:
      - {check: {tool: fetch_page, args: {url: "https://Docs.Example.com:8443/a"}}, expect: allow}
      - {check: {tool: fetch_page, args: {url: "https://example.com@example.org/"}}, expect: rule_denied}
      - {check: {tool: fetch_page, args: {url: "https://example.com.example.org/"}}, expect: rule_denied}
      - {check: {tool: fetch_page, args: {url: "ftp://example.org/"}, subject: bob@example.com}, expect: rule_denied}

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

  - name: customers are held however they are spelt
    story:
      - {check: {tool: run_query, args: {query: select * from orders}, subject: bob@example.com}, expect: allow}
      - check: {tool: run_query, args: {query: SELECT * FROM Public.CUSTOMERS}, subject: bob@example.com}
        expect: held
        rule: personal-data
      - check: {tool: run_query, args: {query: 'select * from orders, "customers" c'}, subject: bob@example.com}
        expect: held
        rule: personal-data

  - name: nobody approves their own look at customers
    story:
      - check: &query {tool: run_query, args: {query: select * from customers}, subject: alice@example.com}
        expect: held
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
