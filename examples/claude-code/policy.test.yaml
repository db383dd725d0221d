version: 1
cases:
  - name: reads pass, and changes wait
    args: {file_path: /srv/app/main.py}
    table:
      you@example.com: {Read: allow, Edit: held, Write: held, WebFetch: held}

  - name: plain commands pass
    story:
      - {check: &shell {tool: Bash, args: {command: pwd}, subject: you@example.com}, expect: unattended}
      - {check: {<<: *shell, args: {command: "ls -la src/cli"}}, expect: unattended}
      - {check: {<<: *shell, args: {command: "git status --short"}}, expect: unattended}
      - {check: {<<: *shell, args: {command: "git log --oneline -20"}}, expect: unattended}

  - name: a command that chains, substitutes or redirects is not a plain one
    story:
      - {check: {<<: *shell, args: {command: "ls; rm -r src"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls && rm -r src"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls & rm -r src"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls | sh"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls\nrm -r src"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls $(rm -r src)"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls `rm -r src`"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls <(rm -r src)"}}, expect: held}
      - {check: {<<: *shell, args: {command: "ls > main.py"}}, expect: held}
      - {check: {<<: *shell, args: {command: "PATH=. ls"}}, expect: held}
      - {check: {<<: *shell, args: {command: "git diff --output main.py"}}, expect: held}
      - {check: {<<: *shell, args: {command: "git branch -D main"}}, expect: held}
      - {check: {<<: *shell, args: {command: "lsof"}}, expect: held}

  - name: Sayso's state is denied
    args: {file_path: /home/you/.local/state/sayso/tokens/approver.token}
    table:
      you@example.com: {Read: rule_denied, Write: rule_denied}

  - name: its policy is denied
    args: {file_path: /home/you/.config/sayso/policy.yaml}
    table:
      you@example.com: {Read: rule_denied, Edit: rule_denied}

  - name: the hook's settings are denied
    args: {file_path: /srv/app/.claude/settings.local.json}
    table:
      you@example.com: {Edit: rule_denied, Write: rule_denied}

  - name: a search cannot reach the state from above
    check: {tool: Grep, args: {pattern: ".", path: /home/you}, subject: you@example.com}
    expect: rule_denied

  - name: the agent cannot approve by command
    story:
      - {check: {<<: *shell, args: {command: "sayso approve KQ4827 --yes"}}, expect: rule_denied}
      - {check: {<<: *shell, args: {command: "ls /home/you/.local/state/sayso/tokens"}}, expect: rule_denied}
