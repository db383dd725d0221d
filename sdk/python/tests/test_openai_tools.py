"""The OpenAI Agents SDK's tools that are not functions. The executors here only note what they are given."""

import asyncio
import json
from types import SimpleNamespace

import agents
import pytest
from agents import (
    Agent,
    ApplyPatchResult,
    ApplyPatchTool,
    AsyncComputer,
    CodeInterpreterTool,
    ComputerProvider,
    ComputerTool,
    CustomTool,
    FileSearchTool,
    HostedMCPTool,
    ImageGenerationTool,
    LocalShellTool,
    ModelResponse,
    RunConfig,
    Runner,
    RunState,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    Usage,
    WebSearchTool,
    function_tool,
)
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Capability
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from agents.testing import assistant_message
from openai.types.responses import ResponseComputerToolCall, ResponseCustomToolCall
from openai.types.responses.response_output_item import LocalShellCall

from common import approve, checks, reject, results, say, waiting, with_policy
from hosts import Script, call
from hosts.openai_agents import Model, OpenAiAgents
from sayso import ApprovalRequired, Denied, destructive
from sayso._manifest import find_tools
from sayso.openai_agents import apply_answers, guard

pytestmark = pytest.mark.usefixtures("sidecar", "alice")
writes = destructive("changes the machine")

IDS = {"id": "item-1", "call_id": "call-1", "status": "completed"}
SHELL = {"type": "shell_call", "action": {"commands": ["drop orders"]}, **IDS}
PATCH = {"type": "apply_patch_call", "operation": {"type": "delete_file", "path": "orders"}, **IDS}
CUSTOM = ResponseCustomToolCall(type="custom_tool_call", name="sql", input="drop orders", call_id="call-1")
LOCAL_SHELL = LocalShellCall(type="local_shell_call", action={"type": "exec", "command": ["drop"], "env": {}}, **IDS)
CLICK = ResponseComputerToolCall(
    type="computer_call",
    action={"type": "click", "x": 1, "y": 2, "button": "left", "keys": ["shift"]},
    pending_safety_checks=[],
    **IDS,
)


class OneCall(agents.Model):
    """Makes one call, and keeps what comes back."""

    def __init__(self, item):
        self.item = item
        self.heard = ""

    async def get_response(self, system_instructions, input, *others, **options):
        outputs = [item for item in input if item.get("type", "").endswith("_output")]
        self.heard = str(outputs or "")
        response = ModelResponse([], Usage(), response_id=None)
        response.output = [assistant_message("over") if outputs else self.item]
        return response

    stream_response = None


class Editor:
    def __init__(self, ran):
        self.ran = ran

    def delete_file(self, operation):
        self.ran.append(operation.path)


def serving(item, make_tool):
    """A host that makes its agent and tool anew for each resumption, as another process would."""
    host = OpenAiAgents([], Script())
    host.model = OneCall(item)
    host.build = lambda: setattr(host, "agent", guard(Agent(name="root", model=host.model, tools=[make_tool()])))
    host.build()
    return host


@pytest.fixture(params=["shell", "apply_patch", "sql"])
def pausing(request, ran):
    """A call, what makes its tool, and the arguments that an approver should see."""

    def note(*_):
        ran.append("orders")
        return "done"

    return {
        "shell": (
            SHELL,
            lambda **options: ShellTool(executor=note, **options),
            {"commands": ["drop orders"], "timeout_ms": None, "max_output_length": None},
        ),
        "apply_patch": (
            PATCH,
            lambda **options: ApplyPatchTool(editor=Editor(ran), **options),
            {"type": "delete_file", "path": "orders", "diff": None, "move_to": None},
        ),
        "sql": (CUSTOM, lambda **options: CustomTool("sql", "Runs SQL.", note, **options), {"input": "drop orders"}),
    }[request.param]


def test_an_undeclared_tool_is_denied(sidecar, pausing, ran):
    item, make, _ = pausing
    host = serving(item, make)
    host.start()
    assert (ran, host.paused) == ([], False)
    assert checks(sidecar)[-1].tool == make().name
    assert '{"status": "denied", "reason": "unknown_tool", "error": "' in host.model.heard


def exiting(*outcome):
    return ShellTool(executor=lambda _: ShellResult([ShellCommandOutput(outcome=ShellCallOutcome(*outcome))]))


@pytest.mark.parametrize(
    ("item", "make", "succeeded"),
    [
        (SHELL, lambda: exiting("exit", 0), True),
        (SHELL, lambda: exiting("exit", 1), False),
        (SHELL, lambda: exiting("timeout"), False),
        (PATCH, lambda: ApplyPatchTool(SimpleNamespace(delete_file=lambda _: ApplyPatchResult("failed"))), False),
    ],
)
def test_a_failed_command_or_patch_is_reported(sidecar, item, make, succeeded):
    host = serving(item, lambda: writes(make()))
    host.start()
    say(sidecar, "approve")
    host.resume()
    assert results(sidecar) == [("socket", succeeded, "" if succeeded else "returned an error")]


def test_a_call_is_held_and_then_runs_once(sidecar, pausing, ran):
    item, make, arguments = pausing
    host = serving(item, lambda: writes(make()))
    host.start()
    host.resume()
    [approval] = waiting(sidecar)
    assert (ran, host.paused, approval.arguments) == ([], True, arguments)
    approve(sidecar, approval)
    host.resume()
    assert (ran, host.paused, results(sidecar)) == (["orders"], False, [("socket", True, "")])
    assert [(found.name, found.declaration.level) for found in find_tools(host.agent)] == [(make().name, "destructive")]


def test_a_rejection_reaches_the_model(sidecar, pausing, ran):
    item, make, _ = pausing
    host = serving(item, lambda: writes(make()))
    host.start()
    reject(sidecar, waiting(sidecar)[0], "not today")
    host.resume()
    assert (ran, "not today" in host.model.heard) == ([], True)


def test_the_sdks_own_approval_runs_nothing(sidecar, pausing, ran):
    item, make, _ = pausing
    host = serving(item, lambda: writes(make()))
    host.start()
    host.force()
    serving(item, lambda: writes(make(needs_approval=True, on_approval=lambda *_: {"approve": True}))).start()
    assert (ran, len(waiting(sidecar))) == ([], 1)


@with_policy(tools={name: {"level": "read"} for name in ("shell", "apply_patch", "sql")})
def test_a_tools_own_approval_is_left_to_the_host(pausing, ran):
    item, make, _ = pausing
    host = serving(item, lambda: make(needs_approval=True))
    host.start()
    host.resume()
    assert (ran, host.paused) == ([], True)
    host.force()
    assert ran == ["orders"]


def test_a_tool_added_later_is_held_and_resumes(sidecar, pausing, ran):
    item, make, _ = pausing
    agent = guard(Agent(name="root", model=OneCall(item)))
    agent.tools.append(writes(make()))
    asyncio.run(hold_approve_and_resume(sidecar, agent, ran))


async def hold_approve_and_resume(sidecar, agent, ran, **options):
    state = (await Runner.run(agent, "go", **options)).to_state()
    assert ran == []
    say(sidecar, "approve")
    await apply_answers(state)
    await Runner.run(agent, state, **options)
    assert ran == ["orders"]


def test_each_operation_of_a_patch_needs_its_own_approval(sidecar, ran):
    operations = [{"type": "delete_file", "path": path} for path in ("logs", "orders")]
    item = CUSTOM.model_copy(update={"name": "apply_patch", "input": json.dumps({"operations": operations})})
    host = serving(item, lambda: writes(ApplyPatchTool(editor=Editor(ran))))
    host.start()
    for expected in ([], ["logs", "orders"]):
        approve(sidecar, waiting(sidecar)[0])
        host.resume()
        assert ran == expected


def test_a_local_shells_held_call_is_told_to_the_model(sidecar, ran):
    host = serving(LOCAL_SHELL, lambda: LocalShellTool(writes(lambda request: ran.append(request.data.action.command))))
    host.start()
    assert (ran, "has not run" in host.model.heard, waiting(sidecar)[0].arguments["command"]) == ([], True, ["drop"])
    say(sidecar, "approve")
    host.start()
    assert ran == [["drop"]]


@pytest.mark.parametrize("source", ["instance", "factory", "provider"])
def test_a_computers_action_ends_the_run_unless_it_is_allowed(sidecar, ran, source):
    class Screen(AsyncComputer):
        async def click(self, x, y, button, *, keys=None):
            ran.append((x, y, button, keys))

        async def screenshot(self):
            return "picture"

        double_click = drag = keypress = move = scroll = type = wait = screenshot

    screen, disposed = Screen(), []
    computer = {
        "instance": screen,
        "factory": lambda run_context: screen,
        "provider": ComputerProvider(
            lambda run_context: screen, lambda run_context, computer: disposed.append(computer)
        ),
    }[source]
    with pytest.raises(Denied, match="computer_click"):
        serving(CLICK, lambda: ComputerTool(computer)).start()
    host = serving(CLICK, lambda: writes(ComputerTool(computer)))
    with pytest.raises(ApprovalRequired):
        host.start()
    assert (ran, waiting(sidecar)[0].arguments) == ([], {"x": 1, "y": 2, "button": "left", "keys": ["shift"]})
    say(sidecar, "approve")
    host.start()
    assert (ran, "picture" in host.model.heard) == ([(1, 2, "left", ["shift"])], True)
    assert disposed == [screen] * 3 * (source == "provider")


def test_a_sandbox_agents_own_tools_are_checked(sidecar, tools, ran):
    delete_topic = function_tool(tools[1])

    class Kafka(Capability):
        def tools(self):
            return [delete_topic]

    model = Model(Script(call("delete_topic", name="orders")))
    agent = guard(SandboxAgent(name="root", model=model, capabilities=[Kafka(type="kafka")]))
    config = RunConfig(sandbox=SandboxRunConfig(client=UnixLocalSandboxClient()))
    asyncio.run(hold_approve_and_resume(sidecar, agent, ran, run_config=config))


@with_policy(tools={"apply_patch": {"level": "confirm", "reason": "edits files"}})
def test_a_sandboxs_patch_is_held_and_resumes_in_another_process(sidecar):
    patch = "*** Begin Patch\n*** Add File: notes\n+hello\n*** End Patch\n"
    model = OneCall(CUSTOM.model_copy(update={"name": "apply_patch", "input": patch}))
    config = RunConfig(sandbox=SandboxRunConfig(client=UnixLocalSandboxClient()))

    async def hold_and_resume():
        held = await Runner.run(guard(SandboxAgent(name="root", model=model)), "go", run_config=config)
        assert [approval.arguments for approval in waiting(sidecar)] == [{"input": patch}]
        say(sidecar, "approve")
        agent = guard(SandboxAgent(name="root", model=model))
        state = await RunState.from_string(agent, held.to_state().to_string())
        state.approve(*state.get_interruptions())
        await Runner.run(agent, state, run_config=config)

    asyncio.run(hold_and_resume())
    assert ("Created notes" in model.heard, results(sidecar)) == (True, [("socket", True, "")])


def test_a_clones_new_tools_are_checked(sidecar, tools, ran):
    model = Model(Script(call("delete_topic", name="orders")))
    clone = guard(Agent(name="root", model=model)).clone(tools=[function_tool(tools[1])])
    asyncio.run(hold_approve_and_resume(sidecar, clone, ran))


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        (WebSearchTool(), "web_search"),
        (FileSearchTool(["store"]), "file_search"),
        (CodeInterpreterTool({"type": "code_interpreter", "container": "box"}), "code_interpreter"),
        (ImageGenerationTool({"type": "image_generation"}), "image_generation"),
        (HostedMCPTool({"type": "mcp", "server_label": "billing"}), "billing"),
        (ShellTool(environment={"type": "container_auto"}), "shell"),
    ],
)
@pytest.mark.parametrize("place", ["own", "handoff", "as_tool"])
def test_a_hosted_tool_is_refused_until_it_is_accepted(tool, name, place):
    agent = Agent(name="worker", model=Model(Script()), tools=[tool])
    if place != "own":
        reach = {"handoffs": [agent]} if place == "handoff" else {"tools": [agent.as_tool("worker", "Delegates.")]}
        agent = Agent(name="root", model=Model(Script()), **reach)
    with pytest.raises(TypeError, match=rf'`{name}` runs at the model.*`unchecked=\["{name}"\]` to `guard`'):
        guard(agent)
    assert asyncio.run(Runner.run(guard(agent, unchecked=[name]), "go")).final_output == ""


def test_a_hosted_tool_that_comes_later_stops_the_run():
    agent = guard(Agent(name="root", model=Model(Script())))
    clone = agent.clone(tools=[WebSearchTool()])
    agent.tools.append(WebSearchTool())
    for each in (agent, clone):
        with pytest.raises(TypeError, match="`web_search`"):
            asyncio.run(Runner.run(each, "go"))
    assert asyncio.run(Runner.run(guard(clone, unchecked=["web_search"]), "go")).final_output == ""
