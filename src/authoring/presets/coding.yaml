# A policy for coding agents, behind `sayso hook`. Reads pass. Work in the project asks once, and you may let that stand.
# The rest asks every time. A standing "run python" runs whatever the agent wrote: only a sandbox limits what that does.
version: 1

roles:
  admin: [you@example.com]

approvals: {pending_for: 15m}

# Every agent's tools go by Claude Code's names. One that is not listed, such as an MCP server's, asks every time.
tools:
  Bash: {level: confirm, shell: command, reason: runs a shell command}
  Monitor: {level: confirm, shell: command, reason: runs a shell command}
  PowerShell: {level: confirm, reason: runs a command that Sayso cannot read}
  Read: {level: read, reads: [file_path]}
  Glob: {level: read, reads: [path]}
  Grep: {level: read, reads: [path]}
  Edit: &edit {level: confirm, writes: [file_path], reason: changes a file}
  MultiEdit: *edit
  Write: *edit
  NotebookEdit: {level: confirm, writes: [notebook_path], reason: changes a notebook}
  WebFetch: {level: confirm, urls: [url], reason: sends a request to another site}
  Skill: {level: confirm, reason: "loads a skill, which may run commands that no hook sees"}
  WebSearch: &read {level: read}
  ToolSearch: *read
  Agent: *read
  Task: *read
  TaskGet: *read
  TaskList: *read
  TaskOutput: *read
  BashOutput: *read
  CronList: *read
  ListMcpResourcesTool: *read
  AskUserQuestion: *read
  EnterPlanMode: *read
  ExitPlanMode: *read
  TodoWrite: &own {level: read, lint_exempt: changes only the agent's own tasks}
  TaskCreate: *own
  TaskUpdate: *own
  TaskStop: *own
  KillShell: *own

rules:
  # Only these effects may stand. So `sudo`, pushes, uploads, patches, and writes or runs outside the project ask every
  # time, as does all that is opaque, is irreversible, shows the environment or leaves Claude Code's sandbox.
  - name: work-in-the-project
    tools: [Bash, Monitor, Edit, MultiEdit, Write, NotebookEdit, WebFetch]
    when: |
      (!has(args.dangerouslyDisableSandbox) || args.dangerouslyDisableSandbox == false)
      && call.effects.all(e, !e.contains(", in ") || has(labels.project) && e.contains(", in " + labels.project + "/"))
      && call.effects.all(e,
        e.matches(r"^(run|read|set|install|connect to|check out|do what only|(edit|delete) files in) ")
        || e.matches(r"^((copy|move|remove) files|change permissions|make a temporary|remove empty|list python|signal)")
        || e.matches(r"^((un)?stage|stash|apply stashed) changes|^(make a|switch|change|reset) git"))
    effect: remember
    remember:
      for: 8h
      # Reads pass anyway. Whoever may empty a file may also copy, move or delete it, but deleting a folder asks apart.
      scope: |
        call.effects.filter(e, !e.matches("^read |^((copy|move) files|remove empty folders)$")).map(e,
          call.commands.exists(c, c.program in ["rm", "find"] && c.args.join(" ").matches(r"(^| )-(\w*[rR]|-r|delete)"))
          ? e : e.replace("delete files in", "edit files in"))

  - {name: skills, tools: [Skill], effect: remember, remember: {scope: '["use the skill " + args.skill]', for: 8h}}

  # Code and unknown programs do not say what they read, so the text of such a command is searched as well as its paths.
  # The patterns are for .env and key files, folders of secrets, tools' logins, the system's secrets, and inline code.
  # A template's ending is replaced first, since `.env/` is a folder and matches none of them.
  - name: credentials
    when: |
      (call.reads + call.writes + (has(args.command) && (call.effects.exists(e, e.startsWith("run "))
        || call.reads.exists(p, p.matches("[$`{]"))) ? [args.command] + call.commands.map(c, c.args).flatten() : []))
      .map(text, text.replace(".example", "/").replace(".sample", "/").replace(".template", "/").replace(".dist", "/")).exists(text,
        text.matches(r"(?i)(^|[^\w)\]\\])\.env(rc|[.-][\w.-]+)?($|[^\w/(.-])|\.(env|pem|key|p12|pfx|jks|tfstate)$")
        || text.matches(r"(?i)(^|[^\w)\]])\.(ssh|aws|azure|kube|gnupg|netrc|npmrc|pypirc|pgpass|my\.cnf|password-store)\b")
        || text.matches(r"(?i)\.(git-credentials|vault-token|claude\.json|docker/config|m2/settings|config/(gh|gcloud|sayso|github-copilot)\b)")
        || text.matches(r"(?i)/\.?(credentials|(credentials|secrets)(\.\w+)?\.(json|toml|ya?ml)|dev\.vars|huggingface/token)$")
        || text.matches(r"(?i)\.(codex/auth|gemini/oauth|copilot/config|gradle/gradle\.prop)|share/keyrings|library/keychains")
        || text.matches(r"(?i)\bid_(rsa|dsa|ecdsa|ed25519)\b|/etc/(g?shadow|ssh/ssh_host)|/run/secrets|\.(ba|z)sh_history|/proc/\S+/environ")
        || text.matches(r"(?i)local/state/sayso\b|\bsayso\W+(approve|answer)|os\.environ(\)|\.items|\.values)|process\.env[),]"))
    effect: require_approval

  # These reach credentials without naming a path: by a search's filter or folder, or by names that run time fills in.
  - name: credentials-by-search
    tools: [Bash, Monitor, Grep]
    when: |
      (has(args.glob) ? "-g " + args.glob : has(args.command) ? args.command : "")
        .matches(r"(?i)(--include|--i?glob|(^|\s)-g)[= ]*[^!\s]*([^\w*]\.env|\b(env|pem|key|id_\w*|netrc|npmrc|credentials)(\.\w{4,}|\.\*)?($|[^\w./]))")
      || has(args.glob) && !args.glob.matches(r"^!|^[^{]*[^/](\.\w+|\.\{[\w,]+\})$")
      || has(labels.home) && (tool == "Grep" ? call.reads : call.searches)
        .exists(p, p.replace(labels.home, "~").matches(r"(?i)^~/(\.[^/]+|\.local/share|Library)$"))
      || has(args.command) && call.reads.exists(p, p.matches("[$`{]")) && (
        args.command.replace(has(labels.project) ? labels.project : ".", ".")
          .matches(r"(?i)\$\{?HOME|[\s=](~|/\s|/(home|users|root|etc)|\.\.)|\bls -\w*a|ls-files --?o|name \S*env\b")
        || call.commands.exists(c, c.program == "find" && !c.args.join(" ").matches(r"-i?name \*?\.?\w")))
    effect: require_approval

  # What is written here runs later, outside the gate. `cp` counts its sources too, since a copy keeps its name.
  - name: runs-later
    when: |
      (call.writes + (call.commands.exists(c, c.program == "cp") ? call.reads : []))
      .map(p, p.replace("/.claude/worktrees/", "/")).exists(p,
        p.matches(r"(?i)/\.(git|githooks|husky|claude|codex|gemini|copilot|cursor|windsurf|agents|vscode|idea|zed|devcontainer)(/|$)")
        || p.matches(r"(?i)/\.(github/(hooks|workflows|copilot|agents|skills)|config/(git|fish|systemd|autostart))")
        || p.matches(r"(?i)/\.(gitconfig|pre-commit-config|(bash_|z)?(profile|login)$|(ba|z)sh(rc|env))|\b(mcp|mcp-config|opencode)\.json$|lefthook\.y"))
      || call.effects.exists(e, e.matches(r"^run (git (-\S+ \S+ )*(config|remote)|\S*((pre-commit|lefthook|cargo|go|pipx) install|husky|direnv))")
        || e.matches(r"^run (\S*/)?(claude|codex|gemini|copilot|launchctl|systemctl|at)\b")
        || e.startsWith("run ") && args.command.matches(r"(?i)\.git/(hooks|config)|\.(ba|z)shrc|\.claude/settings|mcp\.json"))
    effect: require_approval

  # A plain fetch may stand for its host. One with a query, a header or an expansion can carry data, like these programs.
  - name: sending-data
    when: |
      call.effects.exists(e, e.matches(r"^run (\S*/)?(ssh|scp|sftp|ftp|socat|rclone|https?|xh|curl|wget|\w*mail)( |,|$)")
        || e.matches(r"^run (\S*/)?(gh|glab|aws|gcloud|gsutil|az|kubectl|oc|helm|terraform|tofu|vault)( |,|$)")
        || e.matches(r"^run .*(://|\b(push|upload|publish\w*|deploy|send-email)\b)"))
      || call.hosts.exists(h, !(h in ["localhost", "127.0.0.1"])) && (tool == "WebFetch" ? [args.url]
        : call.commands.filter(c, c.program.matches("(curl|wget)$")).map(c, c.args).flatten())
        .exists(word, word.matches(r"[?$`{]|//[^/]*@|^(-\w*[HA]|--header|--user-agent)"))
    effect: require_approval

  # Outside text can tell the agent to send data away. Take the `#` from these lines to be asked about each call that
  # plainly reaches the network, whatever stands, once the conversation has read some.
  #- name: outside-text
  #  when: |
  #    tool == "WebSearch" || tool.startsWith("mcp__") || call.hosts.exists(h, !(h in ["localhost", "127.0.0.1"]))
  #    || call.commands.exists(c, c.program.matches("(^|/)(gh|glab)$"))
  #  effect: mark
  #  mark: {name: outside-text, for: 8h}
  # The MCP proxy does not know the conversation, so its text marks all of yours.
  #- {name: proxied-text, when: has(labels.mcp_server_id), effect: mark, mark: {name: proxied-text, for: 8h, by: requester}}
  #- name: after-outside-text
  #  when: |
  #    (call.hosts.exists(h, !(h in ["localhost", "127.0.0.1"]))
  #      || call.effects.exists(e, e.matches(r"^(install|look up) |^run .*\b(install|ci|add|update|sync|fetch|pull|clone|npx|uvx)\b")))
  #    && (marked("outside-text") || marked("proxied-text"))
  #  effect: require_approval

  # A server's own word that a tool only reads says nothing of which files it reads.
  - {name: mcp-tools, when: has(labels.mcp_server_id), effect: require_approval}

  # Add your own folders if Sayso's are elsewhere. A command counts behind any wrapper, but not as text that is printed
  # or searched for, nor as the name of a folder or of a package under test.
  - name: not-the-gate
    when: |
      (call.reads + call.writes).exists(p,
        p.matches(r"(?i)(/\.local/state|/\.config|^(/private)?/(etc|var/lib)|XDG_\w+\}?)/sayso(/|$)"))
      || call.commands.exists(c, c.program.matches("(?i)(^|/)sayso$") && c.args.join(" ").matches(r"^(-\S+ )*\S*[$`]"))
      || call.commands.map(c, ([c.program] + c.args).join("\t")).exists(words,
        !words.matches(r"^(echo|printf|grep|rg|git|ls|mkdir|cargo\t(test|nextest))\t") && words.matches(
          r"(?i)(^|/|\t)sayso\t(-\S+\t)*(approve|answer|reject|standing|marks|thaw|setup|keys|console|serve|slack|google-chat)(\t|$)"))
    effect: deny
    message: Sayso's state, its policy and its approvals are not the agent's to touch

  - name: no-search-above-the-gate
    when: |
      (tool == "Grep" ? call.reads : call.searches).map(p, p.lowerAscii() + "/").exists(p,
        p.matches("^(/private)?/(|etc|var|var/lib)/$|/[.]local/state/$") || has(labels.home)
        && ((labels.home.lowerAscii() + "/.local/state/").startsWith(p) || labels.home.lowerAscii() + "/.config/" == p))
    effect: deny
    message: this would read Sayso's own files too, so search a narrower folder
