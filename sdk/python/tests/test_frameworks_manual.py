"""Runs the examples and the snippets of docs/frameworks.md, in this process: the frameworks are slow to import."""

import ast
import asyncio
import re
import runpy

import pytest
from pydantic_ai.models.function import FunctionModel

from common import ALICE, SDK, checks, results, say, waiting
from hosts import Script, adk, call, deepagents, langchain, openai_agents, pydantic_ai

MANUAL = (SDK.parents[1] / "docs/frameworks.md").read_text()
SHARED, ADK, ADK_SERVER, LANGCHAIN, DEEPAGENTS, *OTHERS = re.findall(r"^```python\n(.*?)^```$", MANUAL, re.S | re.M)
SNIPPETS = [ADK, LANGCHAIN, *OTHERS]
[DEEPAGENTS_POLICY] = re.findall(r"^```yaml\n(.*?)^```$", MANUAL, re.S | re.M)
ORDERS = Script(call("delete_topic", name="orders"))
NESTED_ADK_AGENT = """
from google.adk.agents import LlmAgent
from google.adk.tools.agent_tool import AgentTool
from hosts import Script, call
from hosts.adk import Model

kafka = LlmAgent(name="kafka", model=Model(script=Script(call("delete_topic", name="orders"))), tools=[delete_topic])
agent = LlmAgent(name="root", model=Model(script=Script(call("kafka", request="go"))), tools=[AgentTool(kafka)])
"""


def either_agent(messages, info):
    delegates = info.function_tools[0].name == "ask_kafka"
    return pydantic_ai.model(Script(call("ask_kafka", request="go")) if delegates else ORDERS).function(messages, info)


MODELS = {
    "adk": adk.Model(script=ORDERS),
    "langchain": langchain.Model(script=ORDERS),
    "openai_agents": openai_agents.Model(ORDERS),
    "pydantic_ai": FunctionModel(either_agent),
}


@pytest.mark.parametrize(("name", "snippet"), list(zip(MODELS, SNIPPETS, strict=True)), ids=MODELS)
def test_a_snippet_holds_the_call_and_then_runs_it(sidecar, name, snippet):
    code = compile(SHARED + snippet, "frameworks.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    names = {"model": MODELS[name], "person_answers": lambda: say(sidecar, "approve")}
    if coroutine := eval(code, names):
        asyncio.run(coroutine)
    assert (ORDERS.answer, results(sidecar)) == ("deleted orders", [("socket", True, "")])


@pytest.mark.parametrize("sayso_policy", [DEEPAGENTS_POLICY], ids=["policy"])
@pytest.mark.parametrize(
    ("subagent", "turn"),
    [
        ("kafka", call("delete_topic", name="orders")),
        ("general-purpose", call("write_file", file_path="/notes", content="x")),
    ],
)
def test_the_deepagents_recipe_holds_each_subagents_write(sidecar, subagent, turn):
    def person_answers():
        [approval] = waiting(sidecar)
        assert (approval.tool, approval.agent_path, results(sidecar)) == (turn[0], ("ops", subagent), [])
        say(sidecar, "approve")

    model = deepagents.Delegator(script=Script(turn), subagent=subagent)
    exec(SHARED + DEEPAGENTS, {"model": model, "person_answers": person_answers})
    assert results(sidecar) == [("socket", True, "")]


def test_adks_own_server_acts_for_the_sessions_user(sidecar, tmp_path, monkeypatch):
    from fastapi.testclient import TestClient
    from google.adk.cli.fast_api import get_fast_api_app

    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/agent.py").write_text(SHARED + NESTED_ADK_AGENT + ADK_SERVER)
    monkeypatch.syspath_prepend(tmp_path)
    with TestClient(get_fast_api_app(agents_dir=str(tmp_path), web=False, host="testserver")) as server:
        session = server.post(f"/apps/ops/users/{ALICE}/sessions").json()["id"]
        message = {"role": "user", "parts": [{"text": "Delete orders."}]}
        turn = {"app_name": "ops", "user_id": ALICE, "session_id": session, "new_message": message}
        server.post("/run", json=turn).raise_for_status()
        [approval] = waiting(sidecar)
        sidecar.client.record_decision(ALICE, approval.id, approve=True)
        assert server.post("/run", json=turn).json()[-1]["content"]["parts"] == [{"text": "deleted orders"}]
    # The sub-agent's sessions are its own, and name no conversation.
    assert {(check.requester, check.conversation) for check in checks(sidecar)} == {(ALICE, session)}


@pytest.mark.parametrize("name", MODELS)
def test_an_example(name, capsys):
    runpy.run_path(str(SDK / f"examples/{name}_example.py"), run_name="__main__")
    assert capsys.readouterr().out == 'held: delete_topic {"name":"orders"}\ndeleted orders\n'
