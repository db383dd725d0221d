"""What only Pydantic AI has: hooks, toolsets and `delegate`."""

import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    CombinedToolset,
    DeferredToolRequests,
    ExternalToolset,
    FunctionToolset,
    RunContext,
    Tool,
    ToolDefinition,
    ToolOutput,
    ToolReturn,
    UserError,
)
from pydantic_ai.capabilities import AbstractCapability, Hooks, NativeTool, WebSearch
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import CodeExecutionTool, MCPServerTool, WebSearchTool

from common import checks, results, say, waiting
from hosts import Script, call
from hosts.pydantic_ai import PydanticAi, model
from sayso import ApprovalRequired, confirm, read_only
from sayso._manifest import find_tools
from sayso.pydantic_ai import SaysoCapability, delegate

ORDERS = call("delete_topic", name="orders")
pytestmark = pytest.mark.usefixtures("sidecar", "alice")


def start(*turns, **options):
    host = PydanticAi([], Script(*turns))
    host.agent = host.make("root", host.script, **options)
    host.start()
    return host


def test_the_check_comes_after_every_hook(sidecar, tools):
    async def edit(ctx, *, call, tool_def, args):
        return args | {"name": "payments"}

    start(ORDERS, tools=tools, capabilities=[Hooks(before_tool_execute=edit)])
    assert waiting(sidecar)[0].arguments["name"] == "payments"


def test_a_toolsets_tool_has_the_name_that_the_model_sees(sidecar, tools, ran):
    toolset = FunctionToolset(tools).renamed({"drop": "delete_topic"}).prefixed("kafka")
    host = start(call("kafka_drop", name="orders"), toolsets=[toolset])
    assert waiting(sidecar)[0].tool == "kafka_drop"
    assert [tool.name for tool in find_tools(host.agent)] == ["kafka_drop", "kafka_list_topics"]
    say(sidecar, "approve")
    host.resume()
    assert ran == ["orders"]


def test_a_model_argument_and_the_context(sidecar, ran):
    class Plan(BaseModel):
        replicas: int

    @confirm("scales", preview=lambda ctx, plan: (ctx.tool_name, str(plan.replicas)))
    def scale(ctx: RunContext, plan: Plan) -> None:
        ran.append(plan)

    host = start(call("scale", replicas="5"), tools=[scale])
    [approval] = waiting(sidecar)
    assert (approval.arguments, approval.preview) == ({"plan": {"replicas": 5}}, ("scale", "5"))
    say(sidecar, "approve")
    host.resume()
    assert ran == [Plan(replicas=5)]


def test_delegates_nest_and_repeat_nothing(sidecar, tools, ran):
    middle = PydanticAi([read_only(lambda: ran.append("read")), tools[1]], Script(), nested=True)
    middle.script.turns = [[call("<lambda>")], [ORDERS]]

    @read_only
    async def pass_on(ctx: RunContext) -> str:
        return await delegate(ctx, middle.agent, "go")

    host = start(call("pass_on"), tools=[pass_on])
    [metadata] = host.result.output.metadata.values()
    assert metadata["approval_ids"] == [waiting(sidecar)[0].id]
    say(sidecar, "approve")
    host.resume()
    assert (ran, host.paused) == (["read", "orders"], False)


def test_delegate_does_not_answer_a_tools_own_approval(tools):
    with pytest.raises(UserError, match="only for calls that Sayso holds"):
        PydanticAi(tools, Script(call("list_topics")), nested=True, own_approval=True).start()


def test_delegate_checks_an_agent_that_has_no_capability(sidecar, tools, ran):
    inner = Agent(model(Script(ORDERS)), tools=tools, output_type=[str, DeferredToolRequests])

    @read_only
    async def pass_on(ctx: RunContext) -> str:
        return await delegate(ctx, inner, "go")

    host = start(call("pass_on"), tools=[pass_on])
    assert (ran, host.paused) == ([], True)
    say(sidecar, "approve")
    host.resume()
    assert ran == ["orders"]


class Wrapping(AbstractCapability):
    def __init__(self, wrap):
        self.wrap = wrap

    def get_wrapper_toolset(self, toolset):
        return self.wrap(toolset)


def run_code(code: str) -> str:
    return code


def run(agent, **options):
    return asyncio.run(agent.run("go", **options)).output


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("web_search", {"capabilities": [NativeTool(WebSearchTool())]}),
        ("code_execution", {"capabilities": [NativeTool(lambda ctx: CodeExecutionTool())]}),
        ("mcp_server:billing", {"capabilities": [NativeTool(MCPServerTool(id="billing", url="http://127.0.0.1"))]}),
        ("pay", {"toolsets": [ExternalToolset([ToolDefinition(name="pay")])]}),
        ("run_code", {"capabilities": [Wrapping(lambda inner: CombinedToolset([inner, FunctionToolset([run_code])]))]}),
        ("run_code", {"output_type": [str, ToolOutput(run_code)]}),
    ],
)
def test_what_cannot_be_checked_stops_the_run_until_it_is_accepted(sidecar, tools, name, options):
    def agent(*unchecked):
        capabilities = [SaysoCapability(unchecked=unchecked), *options.get("capabilities", ())]
        return Agent(model(Script(call("list_topics"))), tools=tools, **options | {"capabilities": capabilities})

    with pytest.raises(TypeError, match=rf'`{name}` .*`unchecked=\["{name}"\]` to `SaysoCapability`'):
        run(agent())
    assert checks(sidecar) == []
    assert run(agent(name)) == "orders, logs"


def test_a_tool_that_a_wrapper_renames_or_a_search_reveals_is_checked(sidecar, tools):
    start(call("kafka_delete_topic", name="logs"), tools=tools, capabilities=[Wrapping(lambda t: t.prefixed("kafka"))])
    start(ORDERS, tools=[Tool(tools[0], defer_loading=True), tools[1]])
    assert [approval.arguments["name"] for approval in waiting(sidecar)] == ["logs", "orders"]


def test_a_native_tools_local_fallback_is_checked(sidecar, tools):
    lacking = FunctionModel(model(Script(ORDERS)).function, profile={"supported_native_tools": frozenset()})
    capabilities = [SaysoCapability(), WebSearch(local=tools[1])]
    run(Agent(lacking, capabilities=capabilities, output_type=[str, DeferredToolRequests]))
    assert len(waiting(sidecar)) == 1


def test_an_output_function_needs_guard_or_does_not_run(sidecar, tools, ran):
    answering = model(Script(call("final_result", name="orders")))
    with pytest.raises(TypeError, match="`delete_topic` is an output function of one run"):
        run(Agent(answering, capabilities=[SaysoCapability()]), output_type=tools[1])
    with pytest.raises(ApprovalRequired):
        run(Agent(answering, capabilities=[SaysoCapability()], output_type=sidecar.client.guard(tools[1])))
    assert ran == []


def test_a_failure_inside_a_tool_return_is_reported(sidecar):
    @confirm("restarts it")
    def restart() -> ToolReturn:
        return ToolReturn({"status": "error"})

    host = start(call("restart"), tools=[restart])
    say(sidecar, "approve")
    host.resume()
    assert results(sidecar) == [("socket", False, "returned an error")]


def test_a_manifest_names_a_model_argument_as_rules_see_it():
    class Plan(BaseModel):
        replicas: int

    def scale(plan: Plan) -> None: ...

    [found] = find_tools(Tool(scale))
    assert list(found.schema["properties"]["plan"]["properties"]) == ["replicas"]
