"""deepagents builds its sub-agents without their parent's middleware."""

import pytest
from deepagents.backends import FilesystemBackend
from deepagents.middleware.subagents import SUBAGENT_RESPONSE_FORMAT_CONFIG_KEY
from langchain.agents import create_agent
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from common import change, checks, policy, questions, say, waiting
from hosts import Script, call
from hosts.deepagents import deep
from hosts.langchain import CONFIG, AsyncLangChain, LangChain, Model
from sayso import _deepagents
from sayso._manifest import find_tools
from sayso.langchain import SaysoMiddleware

ORDERS = call("delete_topic", name="orders")
pytestmark = pytest.mark.usefixtures("sidecar", "alice")


@pytest.fixture
def sayso_policy():
    return policy(tools={"task": {"level": "read"}})


@pytest.fixture(params=[LangChain, AsyncLangChain])
def framework(request):
    return request.param


def kafka(**fields):
    return {"name": "kafka", "description": "Runs Kafka.", **fields}


def held_and_then_run(sidecar, host, ran, subagent):
    host.start()
    assert (ran, host.paused, [approval.tool for approval in waiting(sidecar)]) == ([], True, ["delete_topic"])
    say(sidecar, "approve")
    host.resume()
    assert (ran, host.paused) == (["orders"], False)
    assert list(checks(sidecar)[-1].context.agent_path) == ["agent", subagent]


def test_the_general_purpose_subagent_is_checked(framework, sidecar, tools, ran):
    held_and_then_run(sidecar, deep(tools, "general-purpose", ORDERS, framework=framework), ran, "general-purpose")


def test_a_subagent_makes_a_changed_call(framework, sidecar, tools, ran):
    host = deep(tools, "general-purpose", ORDERS, call("delete_topic", name="logs"), framework=framework)
    host.start()
    change(sidecar, *waiting(sidecar), name="logs")
    host.resume()
    assert (ran, host.paused, len(questions(sidecar))) == (["logs"], False, 2)
    assert '{"force":false,"name":"logs"}' in host.script.heard[0]


@pytest.mark.filterwarnings("ignore:.*forked subagents")
@pytest.mark.parametrize("kind", ["inherited tools", "own tools", "own middleware", "fork", "compiled"])
def test_a_subagent_is_checked_once(framework, sidecar, tools, ran, kind):
    fields = {
        "inherited tools": {},
        "own tools": {"tools": tools},
        "own middleware": {"middleware": [SaysoMiddleware()]},
        "fork": {"mode": "fork"},
        "compiled": {"runnable": create_agent(Model(script=Script(ORDERS)), tools, middleware=[SaysoMiddleware()])},
    }[kind]
    host = deep([] if kind == "own tools" else tools, "kafka", ORDERS, framework=framework, subagents=[kafka(**fields)])
    held_and_then_run(sidecar, host, ran, "kafka")


def test_a_subagent_that_is_built_again_for_a_response_format_is_checked(sidecar, tools, ran):
    class Report(BaseModel):
        text: str

    config = {"configurable": CONFIG["configurable"] | {SUBAGENT_RESPONSE_FORMAT_CONFIG_KEY: Report}}
    deep(tools, "general-purpose", ORDERS).agent.invoke({"messages": ["go"]}, config)
    assert (ran, len(waiting(sidecar))) == ([], 1)


def test_a_subagents_built_in_tool_is_unknown_to_the_policy(tmp_path):
    backend = FilesystemBackend(root_dir=tmp_path, virtual_mode=True)
    host = deep([], "general-purpose", call("write_file", file_path="/notes", content="x"), backend=backend)
    host.start()
    assert not (tmp_path / "notes").exists()
    assert "write_file" in host.heard


def test_a_compiled_subagent_without_the_middleware_stops_the_run_at_its_start(sidecar, tools, ran):
    subagents = [kafka(runnable=create_agent(Model(script=Script(ORDERS)), tools[1:]))]
    with pytest.raises(TypeError, match="`delete_topic` belongs to the sub-agent `kafka`"):
        deep([], "kafka", subagents=subagents).start()
    assert (ran, checks(sidecar)) == ([], [])
    deep([], "kafka", subagents=subagents, middleware=SaysoMiddleware(unchecked=["delete_topic"])).start()
    assert ran == ["orders"]


def test_a_resumed_run_does_not_reach_such_a_subagent(tools, ran):
    subagents = [kafka(runnable=create_agent(Model(script=Script(ORDERS)), tools[1:]))]
    host = deep([], "kafka", subagents=subagents, middleware=SaysoMiddleware(unchecked=["delete_topic"]))
    host.invoke({"messages": ["go"]}, interrupt_before=["tools"])
    stricter = deep([], "kafka", subagents=subagents)
    stricter.agent.checkpointer = host.saver
    with pytest.raises(TypeError, match="`delete_topic`"):
        stricter.invoke(None)
    assert ran == []


@pytest.mark.parametrize(
    ("fields", "name"),
    [({"runnable": RunnableLambda(dict)}, "kafka"), ({"tools": [{"type": "web_search"}]}, "web_search")],
)
def test_what_a_subagent_hides_is_named(sidecar, fields, name):
    with pytest.raises(TypeError, match=f"`{name}`"):
        deep([], "kafka", subagents=[kafka(**fields)]).start()
    assert checks(sidecar) == []


def test_a_task_tool_that_is_built_another_way_runs_nothing(tools, ran, monkeypatch):
    monkeypatch.setattr(_deepagents, "_closure", lambda function: {})
    with pytest.raises(ImportError, match=r"cannot guard this version.*deepagents"):
        deep(tools, "general-purpose", ORDERS).start()
    assert ran == []


def test_a_manifest_has_a_subagents_tools(tools):
    host = deep([], "kafka", subagents=[kafka(tools=tools)])
    assert {found.name for found in find_tools(host.agent) if found.declaration} == {"delete_topic", "list_topics"}
