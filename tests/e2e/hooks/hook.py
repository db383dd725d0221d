"""Runs the hook as Claude Code would. What goes in and comes out must fit the types in its makers' SDK."""

import json
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from claude_agent_sdk.types import PreToolUseHookInput, PreToolUseHookSpecificOutput, SyncHookJSONOutput

from support.process import ROOT, run
from support.sidecar import SAYSO

EXAMPLE_POLICY = (ROOT / "src/authoring/presets/coding.yaml").read_text()
YOU = "you@example.com"
COMMAND = [SAYSO, "hook", "claude-code", f"--subject={YOU}"]


def fits(value, kind):
    if is_typeddict(kind):
        fields = get_type_hints(kind)
        has_keys = isinstance(value, dict) and kind.__required_keys__ <= value.keys() <= fields.keys()
        return has_keys and all(fits(item, fields[key]) for key, item in value.items())
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) is dict:
        return isinstance(value, dict)
    if get_args(kind):
        return any(fits(value, choice) for choice in get_args(kind))
    return kind is Any or isinstance(value, kind)


def output_of(done):
    """None where the hook leaves the user's own permissions in force."""
    assert done.returncode == 0, done.stderr
    if not done.stdout:
        return None
    output = json.loads(done.stdout)
    assert fits(output, SyncHookJSONOutput)
    assert fits(output["hookSpecificOutput"], PreToolUseHookSpecificOutput)
    return output["hookSpecificOutput"]


class Hook:
    def __init__(self, gate, home):
        self.gate, self.home, self.project = gate, home, home / "project"
        self.project.mkdir()
        self.environment = gate.environment() | {"HOME": str(home)}

    def input(self, tool, arguments, **fields):
        value = {
            "hook_event_name": "PreToolUse",
            "session_id": self.gate.conversation,
            "transcript_path": f"{self.home}/transcript.jsonl",
            "cwd": str(self.project),
            "permission_mode": "default",
            "tool_name": tool,
            "tool_input": arguments,
            "tool_use_id": "toolu_1",
        } | fields
        assert fits(value, PreToolUseHookInput)
        return json.dumps(value)

    def run(self, stdin, *flags, **variables):
        return run([*COMMAND, *flags], self.environment | variables, stdin=stdin, check=False)

    def decide(self, tool, arguments, *flags, **fields):
        """`pass`, `allow`, `held` or `deny`."""
        output = output_of(self.run(self.input(tool, arguments, **fields), *flags))
        if output is None:
            return "pass"
        is_held = output["permissionDecision"] == "deny" and "same call again" in output["permissionDecisionReason"]
        return "held" if is_held else output["permissionDecision"]
