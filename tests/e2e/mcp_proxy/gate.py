"""One conversation at a sidecar: what was asked in it, and the person who answers."""

import secrets

from support.process import eventually
from support.sidecar import ALICE, SAYSO

POLICY = f"""
version: 1
roles:
  admin: [{ALICE}]
tools:
  pinned/look: {{level: destructive}}
  trigger-elicitation-request: {{level: read, lint_exempt: only asks the client}}
rules:
  - name: no-secrets
    tools: [look]
    when: '"path" in args && args.path == "secret"'
    effect: deny
    message: that one is private
"""


class Gate:
    def __init__(self, sidecar, subject=ALICE):
        self.sidecar, self.subject, self.conversation = sidecar, subject, secrets.token_hex(8)

    def environment(self, **variables):
        return self.sidecar.client_environment(self.sidecar.token("agent"), **variables)

    def proxy(self, *words):
        return [str(SAYSO), "mcp", f"--subject={self.subject}", f"--conversation={self.conversation}", *map(str, words)]

    def events(self, kind):
        lines = self.sidecar.admin("audit", "tail", "--all", "--kind", kind, "--conversation", self.conversation)
        return [line["event"] for line in lines]

    def until(self, kind, count=1):
        """Returns the events of that kind, once there are that many."""
        return eventually(kind, lambda: len(events := self.events(kind)) >= count and events)

    def answer(self, *words, check=True):
        """Answers the newest approval, waiting for one if there is none."""
        approval_id = self.until("approval_requested")[-1]["approval_id"]
        return self.sidecar.run(self.sidecar.token(f"person.{self.subject}"), *words, approval_id, check=check)

    def approve(self, check=True):
        return self.answer("approve", "--yes", check=check)
