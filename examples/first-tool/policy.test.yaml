version: 1
cases:
  - name: only an admin may ask
    args: {path: scratch/old.txt}
    table:
      you@example.com: {delete_file: held}
      guest@example.com: {delete_file: role_too_low}

  - name: nothing outside scratch/ can be deleted
    check: {tool: delete_file, args: {path: scratch/../notes.txt}, subject: you@example.com}
    expect: deny
    rule: scratch-only

  - name: an approval runs once
    story:
      - {check: &delete {tool: delete_file, args: {path: scratch/old.txt}, subject: you@example.com}, expect: held}
      - {reply: {subject: you@example.com, text: approve}, expect: approved}
      - {check: *delete, expect: allow}
      - {check: *delete, expect: held}
