"""Google ADK: `App(name=..., root_agent=agent, plugins=[SaysoPlugin()])`."""

import inspect
import re
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import replace
from typing import Any

import google.adk
from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.apps import App
from google.adk.code_executors import BaseCodeExecutor, BuiltInCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionInput, CodeExecutionResult
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.exit_loop_tool import exit_loop
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.set_model_response_tool import SetModelResponseTool
from google.adk.tools.tool_context import ToolContext
from google.adk.tools.transfer_to_agent_tool import TransferToAgentTool, transfer_to_agent

from sayso import AsyncClient, Client, SaysoError
from sayso._adapter import (
    Call,
    Declaration,
    FoundTool,
    Permit,
    ResultWithheld,
    declaration_of,
    found_tool,
    gate_of,
    guarded_as,
    has_identity,
    inside_agent,
    not_run,
    require,
    require_accepted,
    running,
)
from sayso._adk_arguments import context_parameter, final_arguments, input_schema
from sayso._adk_unchecked import uncheckable_in_agent, uncheckable_in_request
from sayso._signatures import schema_with

__all__ = ["SaysoPlugin"]

require(BasePlugin, "before_agent_callback", "before_model_callback", "before_run_callback", "before_tool_callback")
require(BaseCodeExecutor, "execute_code")
require(BaseTool, "run_async")

_VERSION = tuple(map(int, re.findall(r"\d+", google.adk.__version__)[:2]))
# In a live run, earlier versions call some tools' functions directly, and skip `before_model_callback`.
_LIVE_SINCE = (2, 10)
_CONFIRMS_IN_THE_TOOL = _VERSION < (2, 13)
if _CONFIRMS_IN_THE_TOOL:
    from sayso._adk_confirmation import unconfirmed
if _VERSION >= (2, 0):
    from google.adk.workflow import BaseNode, Workflow

    require(ToolContext, "get_invocation_context")
else:
    # ADK 1 has no workflows, and no public way from a tool's context to its runner's plugins.
    BaseNode = Workflow = type("Absent", (), {})  # type: ignore[assignment,misc]
    require(ReadonlyContext(None), "_invocation_context")  # type: ignore[arg-type]

_Acting = AbstractContextManager[None]
_NAME = "sayso"
_EXECUTE_CODE = "execute_code"


class SaysoPlugin(BasePlugin):
    """Checks the tool calls of every agent in a runner. A held or denied call gives the model an error to relay.

    A tool that cannot be checked fails the run as it starts, unless `unchecked` names it. A tool that `unvalidated`
    names gets its arguments as the model sent them, whatever its annotations say.

    Where ADK's own server runs the agent, `identity` takes a call's context and returns `acting_for(...)`. It is asked
    only about calls that would otherwise act for nobody.
    """

    def __init__(
        self,
        client: Client | AsyncClient | None = None,
        *,
        unchecked: Iterable[str] = (),
        unvalidated: Iterable[str] = (),
        identity: Callable[[ReadonlyContext], _Acting] | None = None,
    ) -> None:
        super().__init__(name=_NAME)
        self._gate = gate_of(client)
        self._unchecked = frozenset(unchecked)
        self._unvalidated = frozenset(unvalidated)
        self._identity = identity

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        agents = _agents_under(invocation_context.agent)
        found = (tool for agent in agents for tool in uncheckable_in_agent(agent))
        require_accepted(found, self._unchecked, "SaysoPlugin")

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: CallbackContext) -> None:
        _require_checkable_mode(_invocation(callback_context))
        # Code may run an agent that is not in the runner's tree.
        require_accepted(uncheckable_in_agent(agent), self._unchecked, "SaysoPlugin")
        _CheckedCode.install(agent)  # ADK runs code on a message's data files before it calls the model.

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        require_accepted(uncheckable_in_request(llm_request), self._unchecked, "SaysoPlugin")
        _CheckedCode.install(_invocation(callback_context).agent)  # A callback may have set an executor.

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        # Other plugins and the agent's callbacks come after this one, and may edit the arguments or stop the call.
        # So the check goes in front of the tool's own method.
        current = tool.run_async
        if not _steers(tool) and not (isinstance(current, _Checked) and current.tool is tool):
            vars(tool)["run_async"] = _Checked(tool)

    def _acting(self, context: ReadonlyContext) -> _Acting:
        """An `AgentTool`'s agent has a session of its own, so its calls keep the identity of the call that runs it."""
        if self._identity is None or has_identity():
            return nullcontext()
        acting = self._identity(context)
        if not isinstance(acting, AbstractContextManager):
            raise TypeError("the plugin's `identity` must return `acting_for(...)`, and cannot be async")
        return acting

    async def _run(self, checked: "_Checked", args: dict[str, Any], context: ToolContext) -> Any:
        tool = checked.tool
        try:
            if guarded_as(tool):
                return await checked.run(args=args, tool_context=context)
            call = Call(
                tool.name,
                final_arguments(tool, args, validate=tool.name not in self._unvalidated),
                _declaration(tool),
                unchecked={context_parameter(getattr(tool, "func", None)): context},
                session_id=context.session.id,
                call_id=context.function_call_id or "",
            )
            if _CONFIRMS_IN_THE_TOOL and (asking := await unconfirmed(tool, call.arguments, context)):
                return asking
            permit = await self._gate.acheck(call)
        except SaysoError as error:
            return not_run(error)
        try:
            async with self._gate.arunning(permit):
                result = await checked.run(args=call.arguments, tool_context=context)
                if inspect.isasyncgen(result):  # In a live run, a streaming tool's body has yet to start.
                    result = self._stream(replace(permit), result)
                    permit.settled = True
                self._gate.judge(permit, result)
                return result
        except ResultWithheld as error:
            return not_run(error)

    async def _stream(self, permit: Permit, body: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, None]:
        async with self._gate.arunning(permit), aclosing(body):
            async for item in body:
                self._gate.judge(permit, item)
                yield item


class _Checked:
    """Stands in for one tool's `run_async`. Runners may share a tool, so each call looks for its own plugin."""

    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self.run: Any = tool.run_async
        if isinstance(self.run, _Checked):  # A toolset's prefix makes a copy of the tool.
            self.run = type(tool).run_async.__get__(tool)

    async def __call__(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        invocation = _invocation(tool_context)
        plugin = invocation.plugin_manager.get_plugin(_NAME)
        if not isinstance(plugin, SaysoPlugin):
            return await self.run(args=args, tool_context=tool_context)
        name = invocation.agent.name if invocation.agent else invocation.app_name
        with plugin._acting(tool_context), inside_agent(name):
            return await plugin._run(self, args, tool_context)


class _CheckedCode:
    """Stands in for one code executor's `execute_code`, which ADK calls in a thread and with no callback."""

    def __init__(self, executor: BaseCodeExecutor) -> None:
        self.executor = executor
        self.run: Any = executor.execute_code
        if isinstance(self.run, _CheckedCode):  # The executor is a copy.
            self.run = type(executor).execute_code.__get__(executor)

    @classmethod
    def install(cls, agent: object) -> None:
        if (executor := _local_executor(agent)) is None:
            return
        current = executor.execute_code
        if not (isinstance(current, cls) and current.executor is executor):
            vars(executor)["execute_code"] = cls(executor)

    def __call__(self, invocation_context: InvocationContext, code_execution_input: CodeExecutionInput) -> Any:
        invocation = invocation_context
        plugin = invocation.plugin_manager.get_plugin(_NAME)
        # A skill's script runs in the agent's executor, and has been checked as the tool call that it is.
        is_skill = (outer := running.get()) and outer.tool.endswith("run_skill_script")
        if is_skill or not isinstance(plugin, SaysoPlugin):
            return self.run(invocation, code_execution_input)
        arguments = {
            "code": code_execution_input.code,
            "files": [file.name for file in code_execution_input.input_files],
        }
        name = invocation.agent.name if invocation.agent else invocation.app_name
        try:
            with plugin._acting(ReadonlyContext(invocation)), inside_agent(name):
                call = Call(_EXECUTE_CODE, arguments, declaration_of(self.executor), session_id=invocation.session.id)
                permit = plugin._gate.check(call)
                with plugin._gate.running(permit):
                    result = self.run(invocation, code_execution_input)
                    plugin._gate.judge(permit, {"error": result.stderr})  # ADK counts any error output as a failure.
                    return result
        except SaysoError as error:
            return CodeExecutionResult(stderr=str(error))


def _invocation(context: CallbackContext) -> InvocationContext:
    return context.get_invocation_context() if _VERSION >= (2, 0) else context._invocation_context


def _require_checkable_mode(invocation: InvocationContext) -> None:
    is_live = invocation.live_request_queue is not None or (invocation.run_config and invocation.run_config.support_cfc)
    if is_live and _VERSION < _LIVE_SINCE:
        raise TypeError(
            f"Sayso cannot check a live run in google-adk {google.adk.__version__}, which calls some tools past its "
            f"plugins: install {'.'.join(map(str, _LIVE_SINCE))} or later"
        )


def _local_executor(agent: object) -> BaseCodeExecutor | None:
    executor = getattr(agent, "code_executor", None)
    return None if isinstance(executor, BuiltInCodeExecutor) else executor


def _agents_under(root: object) -> list[BaseAgent]:
    """The agents that a run can reach with this plugin, as far as is known before it starts."""
    seen: dict[int, object] = {}
    waiting = [root.root_agent if isinstance(root, BaseAgent) else root]
    while waiting:
        if id(node := waiting.pop()) in seen:
            continue
        seen[id(node)] = node
        if isinstance(node, Workflow) and node.graph:
            waiting += node.graph.nodes
        if isinstance(node, BaseAgent):
            waiting += node.sub_agents
        if isinstance(node, LlmAgent):
            waiting += (getattr(tool, "node", tool) for tool in node.tools)
            waiting += (tool.agent for tool in node.tools if isinstance(tool, AgentTool) and _sees_inside(tool))
    return [node for node in seen.values() if isinstance(node, BaseAgent)]


def _steers(tool: BaseTool) -> bool:
    """ADK's own tools that only choose what runs next."""
    if type(tool) is FunctionTool:
        return tool.func in (exit_loop, transfer_to_agent)
    finishes_task = tool.name == "finish_task" and type(tool).__module__.startswith("google.adk.agents.")
    return finishes_task or type(tool) in (TransferToAgentTool, SetModelResponseTool)


def _declaration(tool: BaseTool) -> Declaration | None:
    """Delegating counts as a read where this plugin will see the other agent's calls."""
    declared = declaration_of(tool)
    if not declared and isinstance(tool, AgentTool) and _sees_inside(tool):
        return Declaration("read")
    return declared


def _sees_inside(tool: AgentTool) -> bool:
    return tool.include_plugins and _local(tool.agent)


def _local(agent: BaseAgent) -> bool:
    return (isinstance(agent, LlmAgent) or bool(agent.sub_agents)) and all(map(_local, agent.sub_agents))


def _walk(thing: object) -> Iterable[object] | None:
    match thing:
        case Runner():
            return [thing.agent]
        case App():
            return [thing.root_agent]
        case LlmAgent():
            tools = [FunctionTool(tool) if callable(tool) else tool for tool in thing.tools]
            executor = _local_executor(thing)
            code = (
                [FoundTool(_EXECUTE_CODE, declaration_of(executor), schema_with("code", "files"))] if executor else []
            )
            return [*tools, *code, *thing.sub_agents]
        case BaseAgent():
            return thing.sub_agents
        case Workflow():
            return thing.graph.nodes if thing.graph else []
        case BaseNode():
            return [thing.tool] if hasattr(thing, "tool") else []
        case BaseTool() if not _steers(thing):
            found = found_tool(thing.name, thing, _declaration(thing), input_schema(thing))
            return [found, thing.agent] if isinstance(thing, AgentTool) else [found]
        case BaseTool() | BaseToolset():  # A toolset lists its tools only in a run.
            return []
    return None
