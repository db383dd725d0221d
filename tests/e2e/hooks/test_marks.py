"""The hooks and the proxy report a read's result where a rule needs it."""

import pytest

from hooks.agents import SHELL, Agents
from hooks.hook import YOU
from mcp_proxy.gate import Gate
from mcp_proxy.wire import RAN, RECORDER, Wire, refusal
from support.sidecar import running_sidecar

POLICY = f"""
version: 1
roles: {{admin: [{YOU}]}}
tools:
  Bash: {{level: confirm, shell: command}}
  Read: {{level: read}}
rules:
  - {{name: passed, tools: [Bash, look], effect: mark, mark: {{name: tested, for: 1h, after: success}}}}
  - {{name: test-first, tools: [Read, last_look], unless: 'marked("tested")', effect: deny}}
  - {{name: reads, tools: [last_look], effect: set_level, level: read}}
"""
CLAUDE = {"hook_event_name": "PostToolUse"}
GEMINI = {"hook_event_name": "AfterTool", "tool_response": {"llmContent": "done"}}


def copilot(text):
    return {"toolResult": {"resultType": "success", "textResultForLlm": text}}


@pytest.fixture(scope="module")
def marking(tmp_path_factory):
    with running_sidecar(tmp_path_factory.mktemp("sidecar"), POLICY, [YOU]) as running:
        yield running


@pytest.mark.parametrize(
    ("agent", "arguments", "fields", "is_marked"),
    [
        ("claude-code", {}, CLAUDE, True),
        ("claude-code", {}, {"hook_event_name": "PostToolUseFailure", "error": "Exit code 1"}, False),
        ("claude-code", {"run_in_background": True}, CLAUDE, False),
        ("claude-code", {}, CLAUDE | {"tool_response": {"backgroundTaskId": "b1"}}, False),
        ("codex", {}, CLAUDE | {"tool_response": "done"}, False),
        ("gemini", {}, GEMINI, True),
        ("gemini", {"is_background": True}, GEMINI, False),
        ("copilot", {}, copilot("<done with exit code 0>"), True),
        ("copilot", {}, copilot("<still running>"), False),
    ],
)
def test_a_hook_sets_the_mark_only_on_a_success_that_it_has_seen(
    marking, tmp_path, agent, arguments, fields, is_marked
):
    agents = Agents(Gate(marking, YOU), tmp_path.resolve())
    call = agent, SHELL[agent], {"command": "ls"} | arguments
    assert agents.decide(*call) == "pass"
    assert agents.run(*call, "--after", **fields).stderr == ""
    assert agents.decide("claude-code", "Read", {"file_path": "a"}) == ("pass" if is_marked else "deny")


def test_the_proxy_has_reported_a_result_before_its_client_hears_it(marking, tmp_path):
    gate = Gate(marking, YOU)
    with Wire(gate.proxy("--wait=0s", "--", *RECORDER), gate.environment(), tmp_path) as proxy:
        proxy.call("look", {"result": {"content": [], "isError": True}})
        assert "First call" in refusal(proxy.call("last_look"))
        for _ in range(10):
            assert [proxy.call("look"), proxy.call("last_look")] == [RAN, RAN]
            marking.admin("marks", "clear", "tested", "--conversation", gate.conversation)
