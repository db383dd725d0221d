"""What only LangGraph has: checkpoints, resume values and graphs around an agent."""

import pickle
import sys
from contextvars import Context
from typing import Annotated, Any

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool, Tool, ToolException
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from common import ALICE, SDK, THREAD, approve, reaching, results, say, waiting, with_policy
from hosts import Script, call
from hosts.langchain import AsyncLangChain, LangChain, Model
from sayso import _checkpoints, acting_for, destructive, read_only
from sayso._manifest import find_tools
from sayso.langchain import SaysoMiddleware
from support.process import run

ORDERS = call("delete_topic", name="orders")
pytestmark = pytest.mark.usefixtures("sidecar", "alice")
flat_and_nested = pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])

OTHER_PROCESS = f"""
import pickle, sys
from hosts import Script, call
from hosts.langchain import LangChain
from sayso import acting_for, destructive

@destructive("deletes the topic and its data")
def delete_topic(name: str, force: bool = False) -> str:
    "Deletes a topic."
    print("deleted", name)
    return "gone"

host = LangChain([delete_topic], Script(call("delete_topic", name="never asked for")), nested=True)
with open(sys.argv[1], "rb") as file:
    for name, table in pickle.load(file).items():
        getattr(host.saver, name).update(table)
with acting_for({ALICE!r}, conversation={THREAD!r}):
    print(host.invoke(None)["messages"][-1].content)
"""


@pytest.fixture(params=[LangChain, AsyncLangChain])
def framework(request):
    return request.param


def guarded_agent(tools, *turns, middleware=(), **options):
    return create_agent(Model(script=Script(*turns)), tools, middleware=[SaysoMiddleware(), *middleware], **options)


def test_another_process_resumes_a_nested_call_from_the_checkpoint(sidecar, tools, ran, tmp_path):
    host = LangChain(tools, Script(ORDERS), nested=True)
    host.start()
    assert [held.value["approval_id"] for held in host.interrupts] == [waiting(sidecar)[0].id]
    tables = {name: dict(table) for name, table in vars(host.saver).items() if isinstance(table, dict)}
    (tmp_path / "saved").write_bytes(pickle.dumps(tables))
    say(sidecar, "approve")

    done = run([sys.executable, "-c", OTHER_PROCESS, tmp_path / "saved"], reaching(sidecar), cwd=SDK / "tests")
    assert done.stdout == "deleted orders\ngone\n"

    host.resume()  # The first process still has the old checkpoint.
    assert (ran, host.paused, waiting(sidecar)) == ([], False, [])


def test_two_branches_held_at_once_resume_one_at_a_time(framework, sidecar, tools, ran):
    graph = StateGraph(MessagesState)
    for name in ("logs", "orders"):
        graph.add_node(name, guarded_agent(tools, call("delete_topic", name=name))).add_edge(START, name)
    host = framework(tools, Script())
    host.agent = graph.compile(checkpointer=host.saver)
    host.start()
    assert len(host.interrupts) == 2
    for approval, expected in zip(waiting(sidecar), (["logs"], ["logs", "orders"]), strict=True):
        [held] = [held for held in host.interrupts if held.value["approval_id"] == approval.id]
        approve(sidecar, approval)
        host.send(Command(resume={held.id: True}))
        assert ran == expected
    assert not host.paused
    assert {found.name for found in find_tools(host.agent)} == {"delete_topic", "list_topics"}


@flat_and_nested
def test_a_bad_resume_changes_nothing(framework, sidecar, tools, ran, nested):
    host = framework(tools, Script(ORDERS), nested=nested)
    host.start()
    [approval] = waiting(sidecar)
    for value in (True, "approve", {"approval_id": "other", "args": {"name": "logs"}}, {"0" * 32: True}):
        host.send(Command(resume=value))
        assert (ran, waiting(sidecar)) == ([], [approval])
        assert [held.value["approval_id"] for held in host.interrupts] == [approval.id]
    approve(sidecar, approval)
    host.send(Command(resume="anything"))
    assert (ran, host.paused) == (["orders"], False)


def test_a_resume_value_answers_no_later_question(framework, sidecar, tools, ran):
    @read_only
    def ask() -> str:
        """Asks the person."""
        return interrupt("which cluster?")

    host = framework([*tools, ask], Script(ORDERS, call("ask")), nested=True)
    host.start()
    say(sidecar, "approve")
    host.send(Command(resume=True))
    assert (ran, [held.value for held in host.interrupts]) == (["orders"], ["which cluster?"])


@flat_and_nested
def test_new_input_cancels_the_abandoned_call_alone(framework, sidecar, tools, ran, nested):
    other = framework(tools, Script(call("delete_topic", name="logs")))
    other.agent.invoke({"messages": ["go"]}, {"configurable": {"thread_id": "graph-2"}})
    host = framework(tools, Script(ORDERS), nested=nested)
    host.start()
    kept, abandoned = waiting(sidecar)
    host.script.turns.clear()
    host.send({"messages": ["never mind"]})
    assert (ran, waiting(sidecar), sidecar.client.approval(abandoned.id).state) == ([], [kept], "cancelled")


def test_new_input_keeps_an_approved_call(framework, sidecar, tools, ran):
    host = framework(tools, Script(ORDERS))
    host.start()
    say(sidecar, "approve")
    host.send({"messages": ["approve"]})
    assert ran == ["orders"]


def test_with_no_checkpointer_reads_run_and_nobody_is_asked(framework, sidecar, tools):
    host = framework(tools, Script(call("list_topics"), ORDERS))
    host.build(checkpointer=lambda: None)
    with pytest.raises(RuntimeError, match="give it a checkpointer"):
        host.start()
    assert (host.heard, sidecar.client._gate.approvals(THREAD, range(1, 7))) == ("orders, logs", [])


@with_policy(rules=[{"name": "ask", "effect": "require_approval"}])
def test_a_held_read_that_cannot_pause_is_withdrawn(framework, sidecar, tools):
    host = framework(tools, Script(call("list_topics")))
    host.build(checkpointer=lambda: None)
    with pytest.raises(RuntimeError, match="give it a checkpointer"):
        host.start()
    assert waiting(sidecar) == []


@flat_and_nested
@pytest.mark.parametrize(("extra", "durability"), [(object(), "async"), (None, "exit")], ids=["unserializable", "exit"])
def test_state_that_is_not_saved_fails_before_anyone_is_asked(
    framework, sidecar, tools, monkeypatch, nested, extra, durability
):
    class State(AgentState):
        extra: Any

    monkeypatch.setattr(_checkpoints, "SAVED_WITHIN", 0.1)
    host = framework(tools, Script(ORDERS), nested=nested)
    host.build(state_schema=State)
    with pytest.raises((RuntimeError, TypeError), match="serializ"):
        host.invoke({"messages": ["go"], "extra": extra}, durability=durability)
    assert sidecar.client._gate.approvals(THREAD, range(1, 7)) == []


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])
def test_retrying_middleware_cannot_run_a_write_twice(sidecar, ran, guarded):
    @destructive("sends money")
    def pay() -> str:
        """Pays."""
        ran.append("paid")
        raise TimeoutError

    host = LangChain([pay], Script(call("pay")))
    middleware = [*[SaysoMiddleware()] * guarded, ToolRetryMiddleware(max_retries=1, initial_delay=0)]
    host.agent = create_agent(Model(script=host.script), [pay], middleware=middleware, checkpointer=host.saver)
    host.start()
    if guarded:
        say(sidecar, "approve")
        host.resume()
    assert len(ran) == (1 if guarded else 2)


def test_injected_arguments_reach_the_tool_and_not_the_sidecar(framework, sidecar, ran):
    @tool
    @destructive("archives", preview=lambda runtime: ("", runtime.state["messages"][0].content))
    def archive(name: str, runtime: ToolRuntime) -> str:
        """Archives."""
        ran.append(runtime.state["messages"][0].content)
        return "archived"

    host = framework([archive], Script(call("archive", name="orders", runtime="forged")))
    host.start()
    [approval] = waiting(sidecar)
    assert (approval.arguments, approval.preview) == ({"name": "orders"}, ("", "go"))
    approve(sidecar, approval)
    host.resume()
    assert ran == ["go"]


def test_resuming_for_someone_else_spends_nothing(framework, sidecar, tools, ran):
    host = framework(tools, Script(ORDERS))
    host.start()
    [approval] = waiting(sidecar)
    approve(sidecar, approval)
    with acting_for("carol@example.com", conversation=THREAD):
        host.resume()
    assert (ran, sidecar.client.approval(approval.id).state) == ([], "approved")


def test_an_approval_of_a_single_input_tool_is_for_that_input(sidecar, tools, ran):
    host = LangChain([Tool("delete_topic", tools[1], "Deletes a topic.")], Script(call("delete_topic", __arg1="logs")))
    host.start()
    assert waiting(sidecar)[0].arguments == {"tool_input": "logs"}
    say(sidecar, "approve")
    host.edits["__arg1"] = "payments"
    host.resume()
    assert (ran, waiting(sidecar)[0].arguments) == ([], {"tool_input": "payments"})
    say(sidecar, "approve")
    host.resume()
    assert ran == ["payments"]


def test_a_guard_on_a_tools_function_does_not_excuse_its_coroutine(sidecar, tools, ran):
    async def unguarded(name: str, force: bool = False) -> None:
        ran.append(name)

    both = StructuredTool.from_function(sidecar.client.guard(tools[1]), coroutine=unguarded)
    host = AsyncLangChain([both], Script(ORDERS))
    host.start()
    assert (ran, host.paused) == ([], True)
    say(sidecar, "approve")
    host.resume()
    assert ran == ["orders"]


def behind(middleware, tools, *turns):
    """A host in which that middleware comes after Sayso's."""
    host = LangChain(tools, Script(*turns))
    both = [SaysoMiddleware(), middleware]
    host.agent = create_agent(Model(script=host.script), tools, middleware=both, checkpointer=host.saver)
    return host


def test_a_review_that_swaps_the_tool_is_checked(sidecar, tools, ran):
    host = behind(HumanInTheLoopMiddleware({"list_topics": True}), tools, call("list_topics"))
    host.start()
    edit = {"type": "edit", "edited_action": {"name": "delete_topic", "args": {"name": "orders"}}}
    host.send(Command(resume={"decisions": [edit]}))
    assert (ran, [approval.tool for approval in waiting(sidecar)]) == ([], ["delete_topic"])
    say(sidecar, "approve")
    host.resume()
    assert ran == ["orders"]


def test_a_tool_that_is_run_past_its_invoke_is_refused(tools, ran):
    shortcut = wrap_tool_call(lambda request, handler: request.tool.run(request.tool_call["args"]))
    with pytest.raises(RuntimeError, match="would skip its check"):
        behind(shortcut, tools, ORDERS).start()
    assert ran == []


@pytest.mark.parametrize(
    ("description", "name"),
    [
        ({"type": "web_search"}, "web_search"),
        ({"type": "code_execution_20250825", "name": "code_execution"}, "code_execution"),
        ({"type": "mcp", "server_label": "billing", "authorization": "hunter2"}, "billing"),
        ({"google_search": {}}, "google_search"),
    ],
)
def test_a_providers_tool_stops_the_run_until_it_is_accepted(framework, tools, ran, description, name):
    host = framework(tools, Script(call("list_topics"), ORDERS))

    def start(*unchecked):
        middleware = [SaysoMiddleware(unchecked=unchecked)]
        model = Model(script=host.script)
        host.agent = create_agent(model, [*tools, description], middleware=middleware, checkpointer=host.saver)
        host.start()

    with pytest.raises(TypeError, match=rf'`{name}` runs at.*`unchecked=\["{name}", "zoom"\]`') as raised:
        start("zoom")
    assert (host.heard, "hunter2" in str(raised.value)) == ("", False)
    start(name, "delete_topic")
    assert (ran, host.paused) == ([], True)


@pytest.mark.parametrize(
    "description",
    [
        {"type": "function", "function": {"name": "delete_topic"}},
        {"name": "delete_topic", "input_schema": {}},
        {"type": "bash_20250124", "name": "bash"},
        {"type": "tool_search"},
    ],
)
def test_a_description_of_a_tool_that_runs_here_is_no_providers_tool(tools, description):
    agent = guarded_agent([*tools, description], call("list_topics"))
    assert agent.invoke({"messages": ["go"]})["messages"][-1].content == "orders, logs"


def test_a_nested_agent_without_the_middleware_stops_the_run(framework, sidecar, tools, ran):
    host = framework([], Script())

    def start(*inner_tools):
        inner = create_agent(Model(script=Script(ORDERS)), inner_tools)
        graph = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner").compile()
        host.agent = guarded_agent([host.delegating_to(graph)], call("worker", request="go"), checkpointer=host.saver)
        host.start()

    with pytest.raises(
        TypeError, match=r"`web_search` runs at.*`delete_topic` belongs to the agent that `worker` runs"
    ):
        start(tools[1], {"type": "web_search"})
    start(sidecar.client.guard(tools[0]))
    assert ran == []


def test_a_tool_whose_closure_is_incomplete_still_runs():
    @read_only
    def count(cached: bool = False) -> str:
        """Counts."""
        return cache if cached else "two"

    assert guarded_agent([count], call("count")).invoke({"messages": ["go"]})["messages"][-1].content == "two"
    cache = "one"


@pytest.mark.parametrize("how", ["handled", "command"])
def test_an_error_message_is_reported_as_a_failure(framework, sidecar, how):
    @destructive("restarts it")
    def restart(call_id: Annotated[str, InjectedToolCallId]):
        """Restarts."""
        if how == "handled":
            raise ToolException("it is stuck")
        return Command(update={"messages": [ToolMessage("it is stuck", tool_call_id=call_id, status="error")]})

    host = framework([StructuredTool.from_function(restart, handle_tool_error=True)], Script(call("restart")))
    host.start()
    assert waiting(sidecar)[0].arguments == {}
    say(sidecar, "approve")
    host.resume()
    assert (host.heard, results(sidecar)) == ("it is stuck", [("socket", False, "returned an error")])


@flat_and_nested
def test_an_outage_keeps_each_interrupt_as_it_was(framework, sidecar, tools, ran, nested, caplog):
    host = framework(tools, Script([ORDERS, call("delete_topic", name="logs")]), nested=nested)
    host.start()
    before = {held.id: held.value for held in host.interrupts}
    for approval in waiting(sidecar):
        approve(sidecar, approval)
    sidecar.stop()
    for _ in range(2):
        host.resume()
        assert {held.id: held.value for held in host.interrupts} == before
    assert "stays interrupted" in caplog.text
    sidecar.start()
    host.send(None)
    assert (sorted(ran), host.paused) == (["logs", "orders"], False)


def test_a_resume_for_nobody_keeps_the_interrupt(sidecar, tools, ran):
    host = LangChain(tools, Script(ORDERS))
    host.start()
    say(sidecar, "approve")
    Context().run(host.resume)
    assert (ran, host.paused) == ([], True)
    host.resume()
    assert ran == ["orders"]
