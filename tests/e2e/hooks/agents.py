"""Runs each agent's hook with input in the form that the agent sends."""

import json
import subprocess

from hooks.hook import YOU
from support.process import run
from support.sidecar import SAYSO

POLICY = f"""
version: 1
roles:
  admin: [{YOU}]
tools:
  Bash: {{level: confirm, shell: command}}
  Read: {{level: read, reads: [file_path]}}
  Grep: {{level: read, reads: [path]}}
  Edit: {{level: confirm, writes: [file_path]}}
  Write: {{level: confirm, writes: [file_path]}}
rules:
  - name: private
    when: (call.reads + call.writes).exists(path, path.endsWith("/private"))
    effect: deny
    message: that one is private
  - {{name: no-wipe, tools: ["mcp__my*__wipe"], effect: deny, message: never}}
  - {{name: ask-first, tools: ["mcp__my*__send"], effect: require_approval}}
  - {{name: lint, tools: [Bash], when: 'args.command == "make lint"', effect: unattended}}
"""
ALL = ["claude-code", "codex", "gemini", "copilot"]
SHELL = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command", "copilot": "bash"}


def verdict(agent, stdout):
    """`allow` or `deny` and the reason, or None where the hook printed no answer."""
    lines = [line for line in map(json.loads, stdout.splitlines()) if line.get("type") != "progress"]
    if not lines:
        return None, ""
    [output] = lines
    if agent == "gemini":
        return output["decision"], output["reason"]
    answer = output if agent == "copilot" else output["hookSpecificOutput"]
    return answer["permissionDecision"], answer["permissionDecisionReason"]


class Agents:
    def __init__(self, gate, home):
        self.gate, self.home, self.project = gate, home, home / "project"
        self.project.mkdir()
        self.environment = gate.environment() | {"HOME": str(home)}

    def input(self, agent, tool, arguments, **fields):
        session, cwd = self.gate.conversation, str(self.project)
        if agent == "copilot":
            return json.dumps({"sessionId": session, "cwd": cwd, "toolName": tool, "toolArgs": arguments} | fields)
        own = {"hook_event_name": "BeforeTool"}
        if agent != "gemini":
            own = {"hook_event_name": "PreToolUse", "tool_use_id": "call_0"}
        return json.dumps(
            {"session_id": session, "cwd": cwd, "tool_name": tool, "tool_input": arguments} | own | fields
        )

    def command(self, agent, *flags):
        return [str(SAYSO), "hook", agent, f"--subject={YOU}", *flags]

    def run(self, agent, tool, arguments, *flags, **fields):
        stdin = self.input(agent, tool, arguments, **fields)
        return run(self.command(agent, *flags), self.environment, stdin=stdin, check=False, cwd=self.project)

    def decide(self, agent, tool, arguments, *flags, **fields):
        """`pass`, `allow`, `held`, `deny`, or `blocked` for a failure."""
        done = self.run(agent, tool, arguments, *flags, **fields)
        if (done.returncode, done.stdout) == (2, "") and done.stderr:
            return "blocked"
        assert done.returncode == 0, done.stderr
        word, reason = verdict(agent, done.stdout)
        return "held" if "same call again" in reason else "blocked" if "could not check" in reason else word or "pass"

    def start(self, agent, argv, call=None):
        """Starts a hook on a call that is held, and returns once it waits."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        hook = subprocess.Popen(argv, env=self.environment, cwd=self.project, text=True, **pipes)
        hook.stdin.write(call or self.input(agent, SHELL[agent], {"command": "make"}))
        hook.stdin.close()
        self.gate.until("approval_requested")
        return hook

    def seen(self):
        """The last check as the policy saw it."""
        event = self.gate.events("checked")[-1]
        return event["tool"], json.loads(event["args_json"].replace(str(self.project), "PROJECT"))
