"""What only Pydantic AI has: hooks, toolsets and `delegate`."""

import pytest
from pydantic import BaseModel
from pydantic_ai import FunctionToolset, RunContext, UserError
from pydantic_ai.capabilities import Hooks

from common import say, waiting
from hosts import Script, call
from hosts.pydantic_ai import PydanticAi
from sayso import confirm, read_only
from sayso._manifest import find_tools
from sayso.pydantic_ai import delegate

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
