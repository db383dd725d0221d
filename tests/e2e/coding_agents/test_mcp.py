"""An MCP tool has one name whichever agent calls it, and is asked about once, with the proxy or without."""

import json

import pytest

from coding_agents.agents import call, codex_script
from coding_agents.desk import YOU
from coding_agents.machine import BINARY, PYTHON
from content.sandbox import HOME, PROJECT

SERVER = [*PYTHON, "/opt/mcp_server.py", f"{PROJECT}/diary.txt"]
SETTINGS = {"claude-code": ".claude.json", "gemini": ".gemini/settings.json", "copilot": ".copilot/mcp-config.json"}
CALLS = {
    "claude-code": call("mcp__diary__add_line"),
    "codex": codex_script("mcp__diary__add_line", {}),
    "gemini": call("mcp_diary_add_line"),
    "copilot": call("diary-add_line"),
}


def add_server(desk, agent, command, *args):
    if agent.name == "codex":
        server = f'command = "{command}"\nargs = {json.dumps(args)}\ndefault_tools_approval_mode = "approve"\n'
        desk.machine.write(f"{HOME}/.codex/config.toml", f"[mcp_servers.diary]\n{server}")
    else:
        path = SETTINGS[agent.name]
        servers = {"mcpServers": {"diary": {"command": command, "args": args}}}
        desk.machine.write(f"{HOME}/{path}", json.dumps(json.loads(agent.files.get(path, "{}")) | servers))


@pytest.mark.parametrize(
    ("argv", "tool"),
    [(SERVER, "mcp__diary__add_line"), ([BINARY, "mcp", f"--subject={YOU}", "--", *SERVER], "add_line")],
    ids=["direct", "proxied"],
)
def test_an_mcp_tool_is_asked_about_once(desk, agent, argv, tool):
    add_server(desk, agent, *argv)
    desk.set_up()
    turn = desk.start(CALLS[agent.name])
    approval = desk.held(turn)
    assert approval["tool"] == tool
    assert desk.text("diary.txt") is None
    desk.approve(approval)

    assert "Added." in desk.finish(turn)[0]
    assert desk.text("diary.txt") == "added\n"
    assert len(desk.approvals()) == 1
