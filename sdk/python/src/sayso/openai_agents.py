"""The OpenAI Agents SDK: `agent = guard(Agent(...))`, and `await apply_answers(state)` before resuming a run."""

import copy
import inspect
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, RunState, Tool, ToolApprovalItem
from agents.function_schema import function_schema
from agents.tool import invoke_function_tool, maybe_invoke_function_tool_failure_error_function
from agents.tool_context import ToolContext
from pydantic import ValidationError

from sayso import Approval, ArgumentError, AsyncClient, Client, Denied, SaysoError
from sayso import _wire as pb
from sayso._adapter import (
    Call,
    Declaration,
    FoundTool,
    Gate,
    declaration_of,
    gate_of,
    guarded_as,
    inside_agent,
    require,
    running,
)

__all__ = ["apply_answers", "guard"]

require(Agent, "get_all_tools")
require(
    FunctionTool, "__wrapped__", "_agent_instance", "_failure_error_function", "_use_default_failure_error_function"
)
require(Handoff, "_agent_ref")

_AnyAgent = TypeVar("_AnyAgent", bound=Agent[Any])
_EVERY_STATE: list[Any] = pb.ApprovalState.values()[1:]


def guard(agent: _AnyAgent, client: Client | AsyncClient | None = None) -> _AnyAgent:
    """Checks the function and MCP tools of an agent, and of those that it hands off to or uses as tools.

    It changes the agents, and returns the first. A held call is one of the run's `interruptions`.
    """
    _guard(agent, gate_of(client))
    return agent


async def apply_answers(state: RunState[Any, Any]) -> None:
    """Approves or rejects each held call in a paused run, as people have. Those still pending stay interrupted."""
    for item in state.get_interruptions():
        if checked := _checked_tools(item.agent).get(item.qualified_name or ""):
            await checked.apply_answer(state, item)


def _guard(agent: Agent[Any], gate: Gate) -> None:
    if isinstance(agent.get_all_tools, _Tools):
        return
    vars(agent)["get_all_tools"] = tools = _Tools(agent, gate)
    agent.tools = list(map(tools.checked, agent.tools))  # So that a clone has them too.
    tools.guard_handoffs()


class _Tools:
    """Stands in for an agent's `get_all_tools`, which also gives MCP servers' tools and those added later."""

    def __init__(self, agent: Agent[Any], gate: Gate) -> None:
        self._agent, self._gate, self._get = agent, gate, agent.get_all_tools
        self.seen: dict[str, _Checked] = {}

    async def __call__(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        self.guard_handoffs()
        return list(map(self.checked, await self._get(run_context)))

    def checked(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool):
            return tool
        if not isinstance(checked := tool.on_invoke_tool, _Checked):
            if isinstance(tool._agent_instance, Agent):
                _guard(tool._agent_instance, self._gate)
            checked, tool = _Checked(self._gate, self._agent.name, tool), copy.copy(tool)
            tool.on_invoke_tool, tool.needs_approval = checked, checked.needs_approval
        self.seen[tool.qualified_name] = checked
        return tool

    def guard_handoffs(self) -> None:
        for handoff in self._agent.handoffs:
            if (target := _target(handoff)) is None:
                raise TypeError(f"cannot tell where a handoff of `{self._agent.name}` leads: make it with `handoff()`")
            _guard(target, self._gate)


class _Checked:
    """Stands in for a tool's `on_invoke_tool`: the last step, after the SDK's approvals, guardrails and hooks."""

    def __init__(self, gate: Gate, agent_name: str, tool: FunctionTool) -> None:
        self._gate, self._agent_name, self.tool = gate, agent_name, tool
        self._declaration = _declaration(tool)
        function = getattr(tool, "__wrapped__", None)
        self._schema = None
        if function is not None:
            function = function if inspect.isroutine(function) or inspect.isclass(function) else function.__call__
            self._schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
        # The SDK turns a tool's exception into text for the model, so only its handler learns of a failure.
        self._watched = copy.copy(tool)
        self._watched._use_default_failure_error_function = False
        self._watched._failure_error_function = self._failed  # type: ignore[assignment]
        self._watched.timeout_seconds = None  # The stand-in has it.

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        with inside_agent(self._agent_name):
            if guarded_as(self.tool):
                return await invoke_function_tool(function_tool=self._watched, context=context, arguments=arguments)
            try:
                arguments = _one_reading(arguments)
                permit = await self._gate.acheck(self._call(context, arguments, context.tool_call_id))
            except Exception as error:
                if (text := await self._explain(context, error)) is None:
                    raise
                return text
            async with self._gate.arunning(permit):
                return await invoke_function_tool(function_tool=self._watched, context=context, arguments=arguments)

    async def needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        if not guarded_as(self.tool):
            # This hook cannot deny. The check that follows it meets the same error, and tells the model.
            with suppress(Exception), inside_agent(self._agent_name):
                if await self._gate.aprepare(self._call(context, json.dumps(arguments), call_id)):
                    return True
        own = self.tool.needs_approval
        needed = own(context, arguments, call_id) if callable(own) else own
        return bool(await needed if inspect.isawaitable(needed) else needed)

    async def apply_answer(self, state: RunState[Any, Any], item: ToolApprovalItem) -> None:
        approval_id = ""
        try:
            with inside_agent(self._agent_name):
                call = self._call(state._context, _one_reading(item.arguments or ""), item.call_id or "")
            approval_id = _latest(call, await self._gate.aapprovals(call.identity.conversation, _EVERY_STATE))
            try:
                pending = await self._gate.aprepare(call, approval_id=approval_id)
            except Denied as denied:
                if denied.reason != "approval_mismatch":
                    raise
                pending = await self._gate.aprepare(call)
        except (ArgumentError, Denied) as error:
            state.reject(item, rejection_message=str(error))
            return
        # With no approval behind it, an interruption is the tool's own, or the SDK's for arguments it could not read.
        if not pending and (approval_id or not self.tool.needs_approval):
            state.approve(item)

    def _call(self, context: object, arguments: str, call_id: str) -> Call:
        values, unchecked = json.loads(arguments), {}
        if schema := self._schema:
            try:
                values = dict(schema.params_pydantic_model(**values))  # As the SDK does: JSON mode would differ.
            except ValidationError as error:
                problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
                raise ArgumentError(f"The arguments are not valid: {'; '.join(problems)}") from None
            if schema.takes_context:
                unchecked[next(iter(schema.signature.parameters))] = context
        return Call(self.tool.qualified_name, values, self._declaration, unchecked=unchecked, call_id=call_id)

    async def _failed(self, context: RunContextWrapper[Any], error: Exception) -> str | None:
        if not guarded_as(self.tool) and (permit := running.get()):
            await self._gate.areport(permit, failure=type(error).__name__)
        return await self._explain(context, error)

    async def _explain(self, context: RunContextWrapper[Any], error: Exception) -> str | None:
        if isinstance(error, SaysoError):
            return str(error)
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=self.tool, context=context, error=error
        )


def _checked_tools(agent: Agent[Any]) -> dict[str, _Checked]:
    if isinstance(agent.get_all_tools, _Tools):
        return agent.get_all_tools.seen
    invokers = (getattr(tool, "on_invoke_tool", None) for tool in agent.tools)  # A guarded agent's clone.
    return {each.tool.qualified_name: each for each in invokers if isinstance(each, _Checked)}


def _one_reading(arguments: str) -> str:
    """The model's JSON with no repeated key, on which two parsers might differ."""
    with suppress(ValueError):
        if isinstance(values := json.loads(arguments.strip() or "{}"), dict):
            return json.dumps(values)
    raise ArgumentError("The arguments are not a JSON object.")


def _latest(call: Call, approvals: list[Approval]) -> str:
    """A run's state has no room for an approval's id. A closed one may have lost its arguments, but not its call's."""
    arguments = json.loads(call.args_json)
    of_tool = (approval for approval in reversed(approvals) if approval.tool == call.tool)
    return next((a.id for a in of_tool if a.arguments == arguments or (a.abridged and a.call_id == call.call_id)), "")


def _declaration(tool: FunctionTool) -> Declaration | None:
    """Delegating counts as a read, since the other agent's calls are checked."""
    return declaration_of(tool) or (Declaration("read") if isinstance(tool._agent_instance, Agent) else None)


def _target(handoff: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | None:
    target = handoff._agent_ref() if isinstance(handoff, Handoff) and handoff._agent_ref else handoff
    return target if isinstance(target, Agent) else None


def _walk(thing: object) -> Iterable[object] | None:
    if isinstance(thing, Agent):
        tools = [tool for tool in thing.tools if isinstance(tool, FunctionTool)]
        return [*tools, *filter(None, map(_target, thing.handoffs))]
    if isinstance(thing, FunctionTool):
        tool = thing.on_invoke_tool.tool if isinstance(thing.on_invoke_tool, _Checked) else thing
        found = FoundTool(guarded_as(tool) or tool.qualified_name, _declaration(tool))
        return [found, tool._agent_instance] if isinstance(tool._agent_instance, Agent) else [found]
    return None
