"""Pydantic AI: `Agent(model, capabilities=[SaysoCapability()], output_type=[str, DeferredToolRequests])`."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import ApprovalRequired as Pause
from pydantic_ai import DeferredToolRequests, RunContext, Tool, ToolFailed, UserError
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessagesTypeAdapter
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
from sayso._adapter import Call, FoundTool, Gate, declaration_of, gate_of, guarded_as, inside_agent, require, used_by

__all__ = ["SaysoCapability", "delegate"]

require(AbstractCapability, "get_ordering", "get_wrapper_toolset")
require(WrapperToolset, "call_tool")

_REQUESTS = TypeAdapter(DeferredToolRequests)


class SaysoCapability(AbstractCapability[Any]):
    """Checks an agent's tool calls. A held call ends the run with `DeferredToolRequests`. Resume with:

    `requests.build_results(approve_all=True, metadata=requests.metadata)`
    """

    def __init__(self, client: Client | AsyncClient | None = None) -> None:
        self._gate = gate_of(client)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # A toolset is called after every capability's hooks, any of which may edit the arguments.
        return _Checked(toolset, self._gate)


async def delegate(ctx: RunContext[Any], agent: AbstractAgent[Any, Any], prompt: str, **options: Any) -> Any:
    """Runs another agent from a tool, and returns its output. Its held calls pause this run too, and resume with it.

    That agent needs its own `SaysoCapability`. `options` go to its `run`.
    """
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
    gate: Gate

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        function, takes_ctx = _function(tool)
        with inside_agent((ctx.agent and ctx.agent.name) or "agent"):
            try:
                if guarded_as(function):
                    return await super().call_tool(name, tool_args, ctx, tool)
                unchecked = {next(iter(inspect.signature(function).parameters)): ctx} if takes_ctx else {}
                call = Call(
                    name, tool_args, declaration_of(function), unchecked=unchecked, call_id=ctx.tool_call_id or ""
                )
                try:
                    permit = await self.gate.aresume(call, _paused_for(ctx))
                except ApprovalRequired as held:
                    raise Pause({"approval_ids": [held.approval.id]}) from None
            except SaysoError as error:
                raise ToolFailed(str(error)) from None
            async with self.gate.arunning(permit):
                return await super().call_tool(name, call.arguments, ctx, tool)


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
    return [FoundTool(guarded_as(function) or name, declaration_of(function)), *used_by(function, AbstractAgent)]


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
