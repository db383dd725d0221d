# Ask less, and ask the right person. policy.test.yaml, beside this file, shows what each rule does.
version: 1

groups:
  oncall: {file: oncall.txt}
  dba: [dana@example.com]

roles:
  operator: [bob@example.com, "group:oncall", "group:dba"]
  admin: [alice@example.com]

tools:
  scale_deployment: {level: confirm}
  restart_deployment: {level: confirm}
  migrate: {level: confirm}
  Bash: {level: confirm, shell: command}
  Edit: {level: confirm, writes: [file_path]}
  Write: {level: confirm, writes: [file_path]}

rules:
  # One approval may stand for all scaling in its namespace.
  - name: similar-scaling
    tools: [scale_deployment]
    effect: remember
    remember: {scope: '["scale in " + args.namespace]', for: 1h, calls: 50}

  # One approval may stand for commands and edits that do the same.
  - name: coding
    tools: [Bash, Edit, Write]
    effect: remember
    remember: {scope: call.effects, for: 8h}

  # A DBA must agree, and may take the day over it.
  - name: schema-changes
    tools: [migrate]
    effect: require_approval
    quorum: {others: 1, from: ["group:dba"]}
    pending_for: 12h
    valid_for: 1h
    remind_every: 2h

  # If the requester is away, whoever is on call answers for them.
  - name: on-call-may-step-in
    tools: [restart_deployment]
    effect: require_approval
    quorum: {instead: ["group:oncall"], after: 10m}
