version: 1
roles:
  admin: [you@example.com]
tools:
  delete_file: {level: destructive, reason: cannot be undone}
rules:
  - name: scratch-only
    tools: [delete_file]
    unless: args.path.matches("^scratch/[a-z0-9_-]+[.]txt$")
    effect: deny
    message: only text files in scratch/ may be deleted
