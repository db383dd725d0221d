version: 1
cases:
  - name: mail needs a person for eight hours after outside text
    story:
      - {check: &mail {tool: send_email, subject: bob@example.com}, expect: unattended}
      - {check: {tool: fetch_page, subject: bob@example.com}, expect: allow}
      - {check: *mail, expect: held, rule: careful}
      - {check: {tool: send_email, subject: bob@example.com, conversation: another}, expect: unattended}
      - wait: 8h
      - {check: *mail, expect: unattended}

  - name: only an order that was looked at can be cancelled
    story:
      - {check: {tool: get_order, args: {id: 7}, subject: bob@example.com}, expect: allow}
      - {check: {tool: cancel_order, args: {id: 8}, subject: bob@example.com}, expect: deny, rule: look-first}
      - {check: {tool: cancel_order, args: {id: 7}, subject: bob@example.com}, expect: unattended}

  - name: a deploy needs tests that passed after the last edit
    story:
      - {check: &test {tool: run_tests, subject: bob@example.com}, expect: allow}
      - report: {succeeded: false}
      - {check: &deploy {tool: deploy, subject: bob@example.com}, expect: deny, rule: test-first}
      - {check: *test, expect: allow}
      - {check: {tool: edit_file, subject: bob@example.com}, expect: allow}
      - report: {tool: run_tests, succeeded: true}
      - {check: *deploy, expect: deny}
      - {check: *test, expect: allow}
      - report: {succeeded: true}
      - {check: *deploy, expect: unattended}

  - name: refunds stop at 500 a day for each person
    story:
      - {check: &refund {tool: refund, args: {amount: 249.99}, subject: bob@example.com}, expect: unattended}
      - {check: *refund, expect: unattended}
      - {check: {tool: refund, args: {amount: 0.03}, subject: bob@example.com, conversation: another}, expect: rate_limited}
      - {check: {tool: refund, args: {amount: 0.02}, subject: bob@example.com}, expect: unattended}
      - {check: {tool: refund, args: {amount: 500}, subject: dana@example.com}, expect: unattended}
      - wait: 1d
      - {check: *refund, expect: unattended}
