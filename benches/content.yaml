version: 1
roles: {admin: [you@example.com]}
tools:
  Bash: {level: confirm, shell: command}
  Unread: {level: confirm}
