"""What only the OpenAI Agents SDK has: standing approvals, handoffs, clones and saved runs."""

import asyncio
from uuid import UUID

import pytest
from agents import (
    Agent,
    Handoff,
    ModelBehaviorError,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    UserError,
    function_tool,
    handoff,
    tool_input_guardrail,
)
from agents.mcp import MCPServer
from mcp.types import CallToolResult, TextContent, Tool

from common import approve, say, waiting, with_policy
from hosts import Script, call
from hosts.openai_agents import Model, OpenAiAgents
from sayso import destructive
from sayso._manifest import find_tools
from sayso.openai_agents import apply_answers, guard

ORDERS, LOGS = call("delete_topic", name="orders"), call("delete_topic", name="logs")
pytestmark = pytest.mark.usefixtures("sidecar", "alice")


def start(agent):
    host = OpenAiAgents([], Script())
    host.agent, host.build = agent, lambda: None
    host.start()
    return host


@pytest.fixture
def worker(tools):
    return Agent(name="worker", model=Model(Script(ORDERS)), tools=list(map(function_tool, tools)))


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])
def test_always_approve_does_not_cover_other_arguments(sidecar, tools, ran, guarded):
    host = OpenAiAgents(tools, Script(ORDERS, LOGS), guarded=guarded, own_approval=True)
    host.start()
    if guarded:
        say(sidecar, "approve")
    host.force()
    assert (ran, len(waiting(sidecar))) == ((["orders"], 1) if guarded else (["orders", "logs"], 0))


def test_arguments_edited_in_a_saved_run_ask_again(sidecar, tools, ran):
    host = OpenAiAgents(tools, Script(ORDERS))
    host.start()
    say(sidecar, "approve")
    host.saved = host.saved.replace("orders", "payments")
    with pytest.raises(ModelBehaviorError):  # The SDK notices too.
        host.resume()
    assert (ran, [approval.arguments["name"] for approval in waiting(sidecar)]) == ([], ["payments"])


def test_a_nested_agent_waits_for_all_its_answers_and_can_be_held_again(sidecar, tools, ran):
    host = OpenAiAgents(tools, Script([ORDERS, LOGS], call("delete_topic", name="scratch")), nested=True)
    host.start()
    for expected in ([], ["logs", "orders"], ["logs", "orders", "scratch"]):
        assert host.paused
        approve(sidecar, waiting(sidecar)[0])
        host.resume()
        assert sorted(ran) == expected
    assert not host.paused


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff], ids=["agent", "handoff"])
def test_an_agent_that_is_handed_off_to_is_guarded(sidecar, worker, ran, wrap):
    worker.model.script.turns.insert(0, [call("the handoff's result")])
    root = Agent(name="root", model=Model(Script(call("transfer_to_worker"))), handoffs=[wrap(worker)])
    worker.handoffs.append(root)
    host = start(guard(root))
    assert (ran, host.paused) == ([], True)
    say(sidecar, "approve")
    host.resume()
    assert ran == ["orders"]
    assert [tool.name for tool in find_tools(root)] == ["delete_topic", "list_topics"]


def test_a_handoff_that_cannot_be_followed_is_refused():
    with pytest.raises(TypeError, match="cannot tell where"):
        guard(Agent(name="root", handoffs=[Handoff("away", "", {}, lambda *_: None, "other")]))


def test_a_clone_and_a_tool_added_later_are_guarded(sidecar, worker, ran):
    late = guard(worker.clone(tools=[], model=Model(Script(LOGS))))
    late.tools += worker.tools
    for agent in (guard(guard(worker)).clone(), late):
        host = start(agent)
        assert host.paused
        say(sidecar, "approve")
        host.resume()
    assert ran == ["orders", "logs"]


def test_an_interruption_with_no_approval_behind_it_gets_one(sidecar, ran):
    @function_tool
    @destructive("restarts everything")
    def restart(context: RunContextWrapper) -> str:
        ran.append("restart")
        return "restarted"

    host = start(guard(Agent(name="root", model=Model(Script(call("restart")), spell=lambda _: ""), tools=[restart])))
    assert (host.paused, waiting(sidecar)) == (True, [])
    host.resume()
    say(sidecar, "approve")
    host.resume()
    assert ran == ["restart"]


def test_a_tools_own_approval_is_left_to_the_host(tools):
    host = OpenAiAgents(tools, Script(call("list_topics")), own_approval=True)
    host.start()
    host.resume()
    assert host.paused
    host.force()
    assert host.heard == "orders, logs"


@with_policy(tools={"drop_table": {"level": "destructive", "reason": "drops it"}})
def test_an_mcp_servers_tool_is_held(sidecar, ran):
    class Server(MCPServer):
        name = "database"

        async def list_tools(self, *_):
            return [Tool(name="drop_table", input_schema={"type": "object"})]

        async def call_tool(self, tool_name, arguments, meta=None):
            ran.append(arguments)
            return CallToolResult(content=[TextContent(type="text", text="dropped")])

        connect = cleanup = list_prompts = get_prompt = None

    host = start(guard(Agent(name="root", model=Model(Script(call("drop_table", table="t"))), mcp_servers=[Server()])))
    assert (ran, host.paused) == ([], True)
    say(sidecar, "approve")
    host.resume()
    assert ran == [{"table": "t"}]


def test_arguments_are_read_as_the_sdk_reads_them(sidecar, ran):
    @destructive("pays")
    def pay(account: UUID | str) -> str:
        ran.append(account)
        return "paid"

    host = OpenAiAgents([pay], Script(call("pay", account="A" * 32)))
    host.start()
    [approval] = waiting(sidecar)
    say(sidecar, "approve")
    host.resume()
    assert ran == [approval.arguments["account"]]


def test_a_callable_objects_arguments_are_validated_too(sidecar):
    class Drain:
        def __call__(self, force: bool, grace: int = 30) -> str:
            return "drained"

    tool = function_tool(destructive("drains")(Drain()), name_override="drain")
    start(guard(Agent(name="root", model=Model(Script(call("drain", force="true"))), tools=[tool])))
    assert waiting(sidecar)[0].arguments == {"force": True, "grace": 30}


@pytest.mark.parametrize("when", ["flat", "nested", "inside the nested agent"])
def test_an_outage_after_the_answers_were_applied_fails_the_run_and_keeps_its_state(sidecar, tools, ran, when):
    class Outage(OpenAiAgents):
        def build(self):
            super().build()
            if when == "inside the nested agent" and self.paused and not stopped:
                [worker] = self.agent.tools
                checked = worker.on_invoke_tool.tool._agent_instance.tools[1]
                checked.tool_input_guardrails = [tool_input_guardrail(stop)]

    def stop(_=None):
        stopped.append(sidecar.stop())
        return ToolGuardrailFunctionOutput.allow()

    async def apply_and_stop(state):
        await apply_answers(state)
        if when != "inside the nested agent":
            stop()

    stopped = []
    host = Outage(tools, Script(ORDERS), nested=when != "flat")
    host.start()
    say(sidecar, "approve")
    with pytest.raises(UserError, match="decided nothing"):
        asyncio.run(host.go_on(apply_and_stop))
    sidecar.start()
    host.resume()
    assert (ran, host.paused) == (["orders"], False)

    sidecar.stop()  # With nothing left to resume, an outage is the model's to hear of again.
    host.start()
    assert "decided nothing" in (host.root_script if host.nested else host.script).answer
