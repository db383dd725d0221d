"""Which calls the hook leaves to the MCP proxy."""

import json

import pytest

from hooks.agents import ALL
from support.sidecar import SAYSO

USERS_FILE = {
    "claude-code": ".claude.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "copilot": ".copilot/mcp-config.json",
}


def configure(agents, agent, *, name="my-srv", tool="do_it", file=None, command=SAYSO, flags=(), env=None):
    """Gives the agent a server, and returns a function that asks about a call to it."""
    server = {"command": str(command), "args": ["mcp", *flags, "--", "server", "--address=its-own:1"]}
    text = json.dumps({"mcpServers": {name: server | {"env": env or {}}}})
    if agent == "codex":
        lines = [f"{key} = {json.dumps(value)}" for key, value in server.items()]
        lines += [f"env.{key} = {json.dumps(value)}" for key, value in (env or {}).items()]
        text = "\n".join([f"[mcp_servers.{name}]", *lines])
    path = agents.home / (file or USERS_FILE[agent])
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    called = {
        "claude-code": f"mcp__{name}__{tool}",
        "codex": f"mcp__{name.replace('-', '_')}__{tool}",
        "gemini": f"mcp_{name}_{tool}",
        "copilot": f"{name}-{tool}",
    }[agent]
    fields = {"mcp_context": {"server_name": name, "tool_name": tool} | server} if agent == "gemini" else {}
    return lambda **more: agents.decide(agent, called, {}, **fields, **more)


@pytest.mark.parametrize("agent", ALL)
def test_a_tool_behind_the_proxy_is_left_to_it_but_not_one_behind_a_namesake(agents, agent):
    for flags in [[], ["--address", agents.environment["SAYSO_ADDRESS"]]]:
        assert configure(agents, agent, flags=flags)() == ("pass" if agent == "codex" else "allow")
    assert agents.gate.events("approval_requested") == []

    (agents.project / "sayso").touch()
    assert configure(agents, agent, command=agents.project / "sayso")() == "held"
    assert agents.seen()[0].replace("-", "_") == "mcp__my_srv__do_it"


@pytest.mark.parametrize("agent", ALL)
def test_a_rule_that_denies_or_holds_the_tool_still_counts(agents, agent):
    assert configure(agents, agent, tool="wipe")() == "deny"
    send = configure(agents, agent, tool="send")
    assert send() == "held"
    agents.gate.approve()
    assert [send(), send()] == ["pass" if agent == "codex" else "allow", "held"]


@pytest.mark.parametrize("agent", ALL)
def test_a_proxy_that_may_ask_another_sidecar_does_not_count(agents, agent):
    other = str(agents.home / "other")
    for flags in [["--address", f"unix://{other}"], [f"--state-dir={other}"], ["${FLAG}"]]:
        assert configure(agents, agent, flags=flags)() == "held", flags
    for name in ["SAYSO_ADDRESS", "SAYSO_SOCKET", "SAYSO_STATE_DIR", "XDG_STATE_HOME", "HOME"]:
        assert configure(agents, agent, env={name: other})() == "held", name


@pytest.mark.parametrize(
    ("agent", "server"),
    [
        ("codex", {"file": "project/.codex/config.toml"}),
        ("copilot", {"file": "project/.mcp.json"}),
        ("copilot", {"name": "github-mcp-server"}),
        ("copilot", {"name": "files", "tool": "admin-delete_all"}),
    ],
)
def test_a_definition_that_the_agent_may_not_be_using_does_not_count(agents, agent, server):
    assert configure(agents, agent, **server)() == "held"


def test_a_name_that_may_mean_another_server_is_not_left_to_the_proxy(agents):
    decide = configure(agents, "claude-code")
    assert decide(mcp_server={"name": "my-srv", "source": "plugin"}) == "held"
    for text in [json.dumps({"mcpServers": {"my-srv": {"command": "server"}}}), "{"]:
        (agents.project / ".mcp.json").write_text(text)
        assert decide() == "held"
