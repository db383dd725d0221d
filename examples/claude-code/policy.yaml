# Claude Code behind `sayso hook claude-code`. Reads and a few plain commands pass. The rest waits for you.
version: 1

roles:
  admin: [you@example.com]

# A tool that is not listed here, such as an MCP server's, is held as destructive.
tools:
  Read: {level: read}
  Glob: {level: read}
  Grep: {level: read}
  WebSearch: {level: read}
  ToolSearch: {level: read}
  Skill: {level: read}
  Agent: {level: read}
  Task: {level: read}
  TaskGet: {level: read}
  TaskList: {level: read}
  TaskOutput: {level: read}
  AskUserQuestion: {level: read}
  EnterPlanMode: {level: read}
  ExitPlanMode: {level: read}
  TodoWrite: {level: read, lint_exempt: writes only the agent's own list}
  TaskCreate: {level: read, lint_exempt: writes only the agent's own list}
  TaskUpdate: {level: read, lint_exempt: writes only the agent's own list}
  WebFetch: {level: confirm, reason: sends a request to another site}
  Edit: {level: confirm, reason: changes a file}
  MultiEdit: {level: confirm, reason: changes a file}
  NotebookEdit: {level: confirm, reason: changes a notebook}
  Write: {level: confirm, reason: creates or replaces a file}
  Bash: {level: confirm, reason: runs a shell command}

rules:
  # The whole command must match, and none of these characters chains, substitutes or redirects.
  - name: plain-commands
    tools: [Bash]
    when: >-
      args.command.matches("^(pwd|whoami|date|ls( -[1aAlhrRSt]+)*( [A-Za-z0-9_./][A-Za-z0-9_./-]*)*"
        + "|git (status( -s| --short)?|branch|(diff|log|show)( --stat| --staged| --cached| --oneline| -[0-9]+)*))$")
    effect: unattended

  # The hook has resolved links, `~` and `..` in these paths. Add your own if Sayso's folders are elsewhere.
  - name: not-the-gate
    tools: [Read, Glob, Grep, Edit, MultiEdit, NotebookEdit, Write]
    when: >-
      ["file_path", "notebook_path", "path"].exists(key, key in args && args[key].matches(
        "(?i)/([.]local/state|[.]config|etc|var/lib)/sayso(/|$)|/[.]claude/settings[^/]*$|/managed-settings[.]json$"))
    effect: deny
    message: Sayso's state, its policy and the hook's settings are not the agent's to touch

  - name: no-search-above-the-gate
    tools: [Grep]
    when: >-
      args.path.matches("(?i)^/(etc|var|var/lib|root|(home|Users)(/[^/]+)?)?$|/([.]local(/state)?|[.]config)$")
    effect: deny
    message: search a narrower folder

  # A shell can spell a path in endless ways. This catches the plain ones, and you see the rest before they run.
  - name: no-commands-about-the-gate
    tools: [Bash]
    when: args.command.matches("(?i)\\bsayso\\b|[.]claude/settings|managed-settings")
    effect: deny
    message: Sayso's state, its policy and the hook's settings are not the agent's to touch
