"""Pydantic AI: `Agent(model, capabilities=[SaysoCapability()], output_type=[str, DeferredToolRequests])`."""

import inspect
import logging
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import pydantic_ai
from pydantic import TypeAdapter
from pydantic_ai import ApprovalRequired as Pause
from pydantic_ai import DeferredToolRequests, RunContext, Tool, ToolReturn, UserError
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import NativeOutput, OutputContext, PromptedOutput, ToolOutput
from pydantic_ai.toolsets import (
    AbstractToolset,
    CombinedToolset,
    FunctionToolset,
    PrefixedToolset,
    RenamedToolset,
    ToolsetTool,
    WrapperToolset,
)
from pydantic_ai.toolsets.function import FunctionToolsetTool

from sayso import ApprovalRequired, AsyncClient, Client, SaysoError
from sayso._adapter import (
    Call,
    ResultWithheld,
    Uncheckable,
    declaration_of,
    found_tool,
    gate_of,
    guarded_as,
    inside_agent,
    is_setback,
    not_run_text,
    require,
    require_accepted,
    used_by,
)

__all__ = ["SaysoCapability", "delegate"]

require(
    AbstractCapability,
    "before_model_request",
    "before_output_process",
    "before_run",
    "get_ordering",
    "get_wrapper_toolset",
)
require(WrapperToolset, "call_tool")

_log = logging.getLogger("sayso")
# The capability that checked the running tool.
_checking: ContextVar["SaysoCapability"] = ContextVar("sayso.capability")
_REQUESTS = TypeAdapter(DeferredToolRequests)
# In the metadata of each tool whose calls pass through the check. It outlasts a wrapper's renaming.
_CHECKED = "sayso_checked"
# The model's calls to the first two come back as function tools' calls. The last only finds other tools.
_LOCAL_NATIVE_KINDS = ("computer", "memory", "tool_search")
# Pydantic AI's own tools that only reveal others.
_REVEALING_KINDS = ("capability-load", "tool-search")


class SaysoCapability(AbstractCapability[Any]):
    """Checks an agent's tool calls. A held call ends the run with `DeferredToolRequests`. Resume with:

    `requests.build_results(approve_all=True, metadata=requests.metadata)`

    A tool that cannot be checked raises `TypeError` before the model is called, unless `unchecked` names it.
    """

    def __init__(self, client: Client | AsyncClient | None = None, *, unchecked: Iterable[str] = ()) -> None:
        self._gate = gate_of(client)
        self._unchecked = frozenset(unchecked)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # A toolset is called after every capability's hooks, any of which may edit the arguments.
        return _Checked(toolset, self)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        functions = _output_functions(ctx.agent and ctx.agent.output_type)
        why = "is an output function, which needs `guard`"
        self._require_accepted(Uncheckable(each.__name__, why) for each in functions if not guarded_as(each))

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._require_accepted(_uncheckable(request_context))
        return request_context

    if not hasattr(AbstractCapability, "prepare_model_request"):  # In older versions, this is the last hook.
        before_model_request = prepare_model_request

    async def before_output_process(self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any) -> Any:
        # An `output_type` that was given to one run shows only here.
        known = [each.__name__ for each in _output_functions(ctx.agent and ctx.agent.output_type)]
        if output_context.tool_call and (name := output_context.function_name) and name not in known:
            self._require_accepted([Uncheckable(name, "is an output function of one run")])
        return output

    def _require_accepted(self, tools: Iterable[Uncheckable]) -> None:
        require_accepted(tools, self._unchecked, "SaysoCapability")


async def delegate(ctx: RunContext[Any], agent: AbstractAgent[Any, Any], prompt: str, **options: Any) -> Any:
    """Runs another agent from a tool, and returns its output. Its held calls pause this run too, and resume with it.

    An agent with no `SaysoCapability` is given this run's. `options` go to its `run`.
    """
    given = options.get("capabilities") or ()
    if not _ours_among([agent.root_capability, *given]):
        options["capabilities"] = [*given, *filter(None, [_checking.get(None)])]
    saved = ctx.tool_call_metadata or {}
    if "messages" in saved:
        requests = _REQUESTS.validate_python(saved["requests"])
        options["message_history"] = ModelMessagesTypeAdapter.validate_python(saved["messages"])
        options["deferred_tool_results"] = requests.build_results(approve_all=True, metadata=requests.metadata)
    result = await agent.run(None if "messages" in saved else prompt, **options)
    if not isinstance(requests := result.output, DeferredToolRequests):
        return result.output
    held = [requests.metadata.get(call.tool_call_id, {}).get("approval_ids", []) for call in requests.approvals]
    if requests.calls or not all(held):
        raise UserError("`delegate` can pause only for calls that Sayso holds, and the agent deferred another")
    raise Pause(
        {
            "approval_ids": [approval_id for ids in held for approval_id in ids],
            "messages": ModelMessagesTypeAdapter.dump_python(result.all_messages(), mode="json"),
            "requests": _REQUESTS.dump_python(requests, mode="json"),
        }
    )


@dataclass
class _Checked(WrapperToolset[Any]):
    capability: SaysoCapability

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {name: _marked(tool) for name, tool in (await super().get_tools(ctx)).items()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        previous = _checking.set(self.capability)
        try:
            with inside_agent((ctx.agent and ctx.agent.name) or "agent"):
                return await self._check_and_call(name, tool_args, ctx, tool)
        finally:
            _checking.reset(previous)

    async def _check_and_call(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        gate = self.capability._gate
        function, takes_ctx = _function(tool)
        try:
            if guarded_as(function):
                return await super().call_tool(name, tool_args, ctx, tool)
            unchecked = {next(iter(inspect.signature(function).parameters)): ctx} if takes_ctx else {}
            call = Call(name, tool_args, declaration_of(function), unchecked=unchecked, call_id=ctx.tool_call_id or "")
            try:
                permit = await gate.aresume(call, _paused_for(ctx))
            except ApprovalRequired as held:
                raise Pause({"approval_ids": [held.approval.id]}) from None
        except SaysoError as error:
            if ctx.tool_call_approved and is_setback(error):
                _log.warning("`%s` stays deferred, since resuming it failed: %s", name, error)
                raise Pause(ctx.tool_call_metadata) from None
            return _not_run(error)
        try:
            async with gate.arunning(permit):
                result = await super().call_tool(name, call.arguments, ctx, tool)
                gate.judge(permit, result.return_value if isinstance(result, ToolReturn) else result)
                return result
        except ResultWithheld as error:
            return _not_run(error)


def _not_run(error: SaysoError) -> str:
    """Older versions have no way to mark a tool's return as a failure."""
    if hasattr(pydantic_ai, "ToolFailed"):
        raise pydantic_ai.ToolFailed(not_run_text(error)) from None
    return not_run_text(error)


def _marked(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    metadata = {**(tool.tool_def.metadata or {}), _CHECKED: True}
    return replace(tool, tool_def=replace(tool.tool_def, metadata=metadata))


def _uncheckable(request: ModelRequestContext) -> Iterator[Uncheckable]:
    parameters = request.model_request_parameters
    for tool in parameters.function_tools:
        if tool.kind == "external":
            yield Uncheckable(tool.name, "is an external tool, which runs outside the agent")
        elif _CHECKED not in (tool.metadata or {}) and tool.tool_kind not in _REVEALING_KINDS:
            yield Uncheckable(tool.name, "is added by another capability's wrapper, outside the check")
    if any(tool.kind not in _LOCAL_NATIVE_KINDS for tool in parameters.native_tools):
        # This drops the native tools that the model lacks, in favour of their local fallbacks.
        _, sent = request.model.prepare_request(request.model_settings, parameters)
        yield from (Uncheckable(tool.unique_id) for tool in sent.native_tools if tool.kind not in _LOCAL_NATIVE_KINDS)


def _output_functions(output_type: object) -> list[Any]:
    """Those that the model calls with arguments of its own, as it calls a tool."""
    match output_type:
        case list() | tuple():
            return [function for part in output_type for function in _output_functions(part)]
        case ToolOutput():
            return _output_functions(output_type.output)
        case NativeOutput() | PromptedOutput():
            return _output_functions(output_type.outputs)
    return [output_type] if inspect.isroutine(output_type) else []


def _ours_among(capabilities: Iterable[object]) -> list[SaysoCapability]:
    leaves: list[AbstractCapability[Any]] = []
    for capability in capabilities:
        if isinstance(capability, AbstractCapability):
            capability.apply(leaves.append)
    return [leaf for leaf in leaves if isinstance(leaf, SaysoCapability)]


def _paused_for(ctx: RunContext[Any]) -> str:
    match ctx.tool_call_metadata:
        case {"messages": _}:  # The approvals are those of the agent that this tool delegates to.
            return ""
        case {"approval_ids": [str(approval_id)]}:
            return approval_id
    return ""


def _function(tool: ToolsetTool[Any]) -> tuple[Any, bool]:
    """The function behind a tool, if there is one, and whether it takes the run's context."""
    while source := getattr(tool, "source_tool", None):
        tool = source
    schema = getattr(tool.call_func, "__self__", None) if isinstance(tool, FunctionToolsetTool) else None
    return getattr(schema, "function", None), getattr(schema, "takes_ctx", False)


def _walk(thing: object) -> Iterable[object] | None:
    match thing:
        case AbstractAgent():
            return thing.toolsets
        case Tool():
            return _found(thing.name, thing)
        case AbstractToolset():
            return [part for name, tool in _tools(thing).items() for part in _found(name, tool)]
    return None


def _found(name: str, tool: Tool[Any]) -> list[object]:
    function = tool.function
    schema = dict(tool.function_schema.json_schema)
    if single := tool.function_schema.single_arg_name:  # The model is shown its fields, and the function gets it whole.
        definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
        schema = {"type": "object", "properties": {single: schema}, "required": [single], **definitions}
    return [found_tool(name, function, declaration_of(function), schema), *used_by(function, AbstractAgent)]


def _tools(toolset: AbstractToolset[Any]) -> dict[str, Tool[Any]]:
    """By the names that the model sees. Other kinds of toolset list their tools only in a run."""
    match toolset:
        case FunctionToolset():
            return toolset.tools
        case CombinedToolset():
            return {name: tool for part in toolset.toolsets for name, tool in _tools(part).items()}
        case PrefixedToolset():
            return {f"{toolset.prefix}_{name}": tool for name, tool in _tools(toolset.wrapped).items()}
        case RenamedToolset():
            renamed = {old: new for new, old in toolset.name_map.items()}
            return {renamed.get(name, name): tool for name, tool in _tools(toolset.wrapped).items()}
        case WrapperToolset():
            return _tools(toolset.wrapped)
    return {}
