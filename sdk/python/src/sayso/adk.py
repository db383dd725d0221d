"""Google ADK: `App(name=..., root_agent=agent, plugins=[SaysoPlugin()])`."""

import inspect
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.llm.task._finish_task_tool import FinishTaskTool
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
from google.adk.tools.long_running_tool import LongRunningFunctionTool
from google.adk.tools.set_model_response_tool import SetModelResponseTool
from google.adk.tools.tool_context import ToolContext
from google.adk.tools.transfer_to_agent_tool import TransferToAgentTool, transfer_to_agent
from google.adk.workflow import BaseNode, Workflow

from sayso import ArgumentError, AsyncClient, Client, SaysoError
from sayso._adapter import (
    Call,
    Declaration,
    FoundTool,
    Permit,
    declaration_of,
    gate_of,
    guarded_as,
    inside_agent,
    require,
    require_accepted,
    running,
)
from sayso._adk_unchecked import uncheckable_in_agent, uncheckable_in_request

__all__ = ["SaysoPlugin"]

require(BasePlugin, "before_agent_callback", "before_model_callback", "before_run_callback", "before_tool_callback")
require(BaseCodeExecutor, "execute_code")
require(BaseTool, "run_async")
require(FunctionTool, "_get_mandatory_args", "_preprocess_args", "_validate_args")

_NAME = "sayso"
_EXECUTE_CODE = "execute_code"


class SaysoPlugin(BasePlugin):
    """Checks the tool calls of every agent in a runner. A held or denied call gives the model an error to relay.

    A tool that cannot be checked fails the run as it starts, unless `unchecked` names it.
    """

    def __init__(self, client: Client | AsyncClient | None = None, *, unchecked: Iterable[str] = ()) -> None:
        super().__init__(name=_NAME)
        self._gate = gate_of(client)
        self._unchecked = frozenset(unchecked)

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        agents = _agents_under(invocation_context.agent)
        found = (tool for agent in agents for tool in uncheckable_in_agent(agent))
        require_accepted(found, self._unchecked, "SaysoPlugin")

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: CallbackContext) -> None:
        # Code may run an agent that is not in the runner's tree.
        require_accepted(uncheckable_in_agent(agent), self._unchecked, "SaysoPlugin")
        _CheckedCode.install(agent)  # ADK runs code on a message's data files before it calls the model.

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        require_accepted(uncheckable_in_request(llm_request), self._unchecked, "SaysoPlugin")
        _CheckedCode.install(callback_context.get_invocation_context().agent)  # A callback may have set an executor.

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        # Other plugins and the agent's callbacks come after this one, and may edit the arguments or stop the call.
        # So the check goes in front of the tool's own method.
        current = tool.run_async
        if not _steers(tool) and not (isinstance(current, _Checked) and current.tool is tool):
            vars(tool)["run_async"] = _Checked(tool)

    async def _run(self, checked: "_Checked", args: dict[str, Any], context: ToolContext) -> Any:
        tool = checked.tool
        if guarded_as(tool):
            try:
                return await checked.run(args=args, tool_context=context)
            except SaysoError as error:
                return {"error": str(error)}
        try:
            call = Call(
                tool.name,
                _final(tool, args) if isinstance(tool, FunctionTool) else args,
                _declaration(tool),
                unchecked={getattr(tool, "_context_param_name", "tool_context"): context},
                session_id=context.session.id,
                call_id=context.function_call_id or "",
            )
            permit = await self._gate.acheck(call)
        except SaysoError as error:
            return {"error": str(error)}
        async with self._gate.arunning(permit):
            result = await checked.run(args=call.arguments, tool_context=context)
            if inspect.isasyncgen(result):  # In a live run, a streaming tool's body has yet to start.
                result = self._stream(replace(permit), result)
                permit.settled = True
            return result

    async def _stream(self, permit: Permit, body: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, None]:
        async with self._gate.arunning(permit), aclosing(body):
            async for item in body:
                yield item


class _Checked:
    """Stands in for one tool's `run_async`. Runners may share a tool, so each call looks for its own plugin."""

    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self.run: Any = tool.run_async
        if isinstance(self.run, _Checked):  # A toolset's prefix makes a copy of the tool.
            self.run = type(tool).run_async.__get__(tool)

    async def __call__(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        invocation = tool_context.get_invocation_context()
        plugin = invocation.plugin_manager.get_plugin(_NAME)
        if not isinstance(plugin, SaysoPlugin):
            return await self.run(args=args, tool_context=tool_context)
        with inside_agent(invocation.agent.name if invocation.agent else invocation.app_name):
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
        with inside_agent(invocation.agent.name if invocation.agent else invocation.app_name):
            try:
                call = Call(_EXECUTE_CODE, arguments, declaration_of(self.executor), session_id=invocation.session.id)
                permit = plugin._gate.check(call)
            except SaysoError as error:
                return CodeExecutionResult(stderr=str(error))
            with plugin._gate.running(permit):
                return self.run(invocation, code_execution_input)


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


def _final(tool: FunctionTool, args: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the function's signature has them. ADK alone would pass the text "true" for a bool."""
    parameters = inspect.signature(tool.func).parameters
    # ADK drops what a function does not name, so a made-up `dry_run` must sway no rule and no person.
    drops = type(tool) in (FunctionTool, LongRunningFunctionTool)
    takes_any = not drops and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    taken = {name: value for name, value in args.items() if takes_any or name in parameters}
    values, problems = tool._validate_args(
        tool._preprocess_args(taken), tool._spec.get_best_effort_type_hints().items()
    )
    problems += [f"`{name}` is missing" for name in tool._get_mandatory_args() if name not in values]
    if problems:
        raise ArgumentError(f"The arguments are not valid: {'; '.join(problems)}")
    values = {p.name: p.default for p in parameters.values() if p.default is not p.empty} | values
    return {name: value for name, value in values.items() if name not in tool._ignore_params}


def _steers(tool: BaseTool) -> bool:
    """ADK's own tools that only choose what runs next."""
    if type(tool) is FunctionTool:
        return tool.func in (exit_loop, transfer_to_agent)
    return type(tool) in (TransferToAgentTool, SetModelResponseTool, FinishTaskTool)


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
            code = [FoundTool(_EXECUTE_CODE, declaration_of(executor))] if (executor := _local_executor(thing)) else []
            return [*tools, *code, *thing.sub_agents]
        case BaseAgent():
            return thing.sub_agents
        case Workflow():
            return thing.graph.nodes if thing.graph else []
        case BaseNode():
            return [thing.tool] if hasattr(thing, "tool") else []
        case BaseTool() if not _steers(thing):
            found = FoundTool(guarded_as(thing) or thing.name, _declaration(thing))
            return [found, thing.agent] if isinstance(thing, AgentTool) else [found]
        case BaseTool() | BaseToolset():  # A toolset lists its tools only in a run.
            return []
    return None
