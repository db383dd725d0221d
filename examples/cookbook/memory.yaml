# Rules with a memory, to copy. memory.test.yaml, beside this file, shows what each one does.
version: 1

roles:
  operator: [bob@example.com, dana@example.com]

tools:
  fetch_page: {level: read}
  read_email: {level: read}
  get_order: {level: read}
  send_email: {level: confirm}
  cancel_order: {level: confirm}
  edit_file: {level: confirm}
  run_tests: {level: confirm}
  deploy: {level: confirm}
  refund: {level: confirm}

rules:
  # Each call is fine by itself, so nobody is asked unless a rule below says so.
  - {name: routine, effect: unattended}

  # Outside text can tell the agent to send data away. Once a conversation has read some, its mail needs a person.
  - name: outside-text
    tools: [fetch_page, read_email]
    effect: mark
    mark: {name: untrusted, for: 8h}
  - name: careful
    tools: [send_email]
    when: marked("untrusted")
    effect: require_approval

  # Look at an order before cancelling it.
  - name: looked
    tools: [get_order]
    effect: mark
    mark: {name: seen, value: args.id, for: 30m}
  - name: look-first
    tools: [cancel_order]
    unless: marked("seen", args.id)
    effect: deny

  # Deploy only what has passed its tests since the last edit.
  - name: passed
    tools: [run_tests]
    effect: mark
    mark: {name: tested, for: 1h, after: success}
  - name: stale
    tools: [edit_file]
    effect: unmark
    mark: {name: tested}
  - name: test-first
    tools: [deploy]
    unless: marked("tested")
    effect: deny

  # Many small refunds add up, whichever conversation they are in.
  - name: refunds
    tools: [refund]
    effect: limit
    limit: {sum: args.amount, max: 500, per: 1d, by: requester}
