"""The OpenAI Agents SDK: `agent = guard(Agent(...))`, and `await apply_answers(state)` before resuming a run."""

import copy
import inspect
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    RunContextWrapper,
    RunState,
    Tool,
    ToolApprovalItem,
    ToolSearchTool,
)
from agents.function_schema import function_schema
from agents.sandbox import SandboxAgent
from agents.tool import (
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from pydantic import ValidationError

from sayso import Approval, ArgumentError, AsyncClient, Client, Denied, SaysoError
from sayso import _wire as pb
from sayso._adapter import (
    Call,
    Declaration,
    Gate,
    ResultWithheld,
    Uncheckable,
    current_identity,
    declaration_of,
    found_tool,
    gate_of,
    guarded_as,
    has_identity,
    inside_agent,
    is_setback,
    not_run_text,
    require,
    require_accepted,
    running,
)
from sayso._openai_tools import Check, check_of, check_type, checks_itself, found_in, must_pause

__all__ = ["apply_answers", "guard"]

require(Agent, "clone", "get_all_tools")
# Nothing public leads from a tool or a handoff to its agent, or from a paused run to its context.
require(FunctionTool, "__wrapped__", "_agent_instance")
require(Handoff, "_agent_ref")
require(RunState, "_context")

_log = logging.getLogger("sayso")
_AnyAgent = TypeVar("_AnyAgent", bound=Agent[Any])
_EVERY_STATE: list[Any] = pb.ApprovalState.values()[1:]
_LAPSED = ("used", "expired", "cancelled")


def guard(agent: _AnyAgent, client: Client | AsyncClient | None = None, *, unchecked: Iterable[str] = ()) -> _AnyAgent:
    """Checks the tools of an agent, and of those that it hands off to or uses as tools.

    It changes the agents, and returns the first. A held call is one of the run's `interruptions`. A hosted tool cannot
    be checked, and raises `TypeError` unless `unchecked` names it.
    """
    _guard(agent, gate_of(client), frozenset(unchecked))
    return agent


async def apply_answers(state: RunState[Any, Any]) -> None:
    """Approves or rejects each held call in a paused run, as people have. Those still pending stay interrupted."""
    for item in state.get_interruptions():
        if checked := _checked_tools(item.agent).get(item.qualified_name or ""):
            await _apply_answer(checked, state, item)


async def _apply_answer(checked: "_Checked | Check", state: RunState[Any, Any], item: ToolApprovalItem) -> None:
    approval_ids, pending = set(), False
    try:
        with inside_agent(checked.agent_name):
            calls = checked.calls(state._context, item)
        for call in calls:
            approvals = await checked.gate.aapprovals(call.identity.conversation, _EVERY_STATE)
            if checked.own_approval:
                # A standing approval may cover this call, and then an earlier call's approval says nothing about it.
                approvals = [a for a in approvals if a.state not in _LAPSED or a.call_id == call.call_id]
            approval_id = _latest(call, approvals)
            approval_ids |= {approval_id} - {""}
            pending |= await _is_pending(checked.gate, call, approval_id)
    except (ArgumentError, Denied) as error:
        if is_setback(error):
            _log.warning("`%s` stays interrupted, since resuming it failed: %s", item.qualified_name, error)
        else:
            state.reject(item, rejection_message=not_run_text(error))
        return
    # With no approval behind it, an interruption is the tool's own, or the SDK's for arguments it could not read.
    if not pending and (approval_ids or not checked.own_approval):
        state.approve(item)
        if approval_ids:
            current_identity().awaited.update(approval_ids)


async def _is_pending(gate: Gate, call: Call, approval_id: str) -> bool:
    try:
        return bool(await gate.aprepare(call, approval_id=approval_id))
    except Denied as denied:
        if denied.reason != "approval_mismatch":
            raise
        return bool(await gate.aprepare(call))


def _guard(agent: Agent[Any], gate: Gate, unchecked: frozenset[str]) -> None:
    tools = agent.get_all_tools
    if not isinstance(tools, _Tools):
        tools = _Tools(agent, gate, unchecked)
    elif tools.inherited:
        tools.gate = gate
    elif unchecked <= tools.unchecked:
        return
    tools.inherited = False
    tools.unchecked |= unchecked
    agent.tools = tools.checked(agent.tools)  # So that a copy of the agent has them too.
    tools.guard_handoffs()


class _Tools:
    """Stands in for an agent's `get_all_tools`, which also gives MCP servers' tools and those added later."""

    def __init__(self, agent: Agent[Any], gate: Gate, unchecked: frozenset[str], *, inherited: bool = False) -> None:
        self.gate = gate
        self.unchecked = unchecked
        self.inherited = inherited
        """The agent is a guarded one's clone, and has not been given to `guard` itself."""
        self.seen: dict[str, _Checked | Check] = {}
        self._agent = agent
        self._get = agent.get_all_tools
        self._clone = agent.clone
        self._stand_ins: dict[int, Tool] = {}
        vars(agent).update(get_all_tools=self, clone=self.clone)

    async def __call__(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        self.guard_handoffs()
        return self.checked(await self._get(run_context))

    def clone(self, **changes: Any) -> Agent[Any]:
        """The SDK runs a sandbox agent as a clone, which alone has the sandbox's tools."""
        clone = self._clone(**changes)
        tools = _Tools(clone, self.gate, self.unchecked, inherited=True)
        if isinstance(clone, SandboxAgent):  # Its interruptions name the original.
            tools.seen = self.seen
        return clone

    def checked(self, tools: list[Tool]) -> list[Tool]:
        require_accepted(filter(None, map(_hosted, tools)), self.unchecked, "guard")
        return [self._function(tool) if isinstance(tool, FunctionTool) else self._other(tool) for tool in tools]

    def _function(self, tool: FunctionTool) -> FunctionTool:
        if isinstance(tool._agent_instance, Agent):
            _guard(tool._agent_instance, self.gate, self.unchecked)
        if not isinstance(checked := tool.on_invoke_tool, _Checked):
            checked, tool = _Checked(self.gate, self._agent.name, tool), copy.copy(tool)
            tool.on_invoke_tool, tool.needs_approval = checked, checked.needs_approval
        self.seen[tool.qualified_name] = checked
        return tool

    def _other(self, tool: Tool) -> Tool:
        if not check_of(tool) and (kind := check_type(tool)) and not checks_itself(tool):
            # The SDK resumes a call only on the very tool that it paused on.
            if id(tool) not in self._stand_ins:
                self._stand_ins[id(tool)] = kind(self.gate, self._agent.name, tool).stand_in()
            tool = self._stand_ins[id(tool)]
        if check := check_of(tool):
            self.seen[tool.name] = check
        return tool

    def guard_handoffs(self) -> None:
        for handoff in self._agent.handoffs:
            if (target := _target(handoff)) is None:
                raise TypeError(f"cannot tell where a handoff of `{self._agent.name}` leads: make it with `handoff()`")
            _guard(target, self.gate, self.unchecked)


class _Checked:
    """Stands in for a tool's `on_invoke_tool`: the last step, after the SDK's approvals, guardrails and hooks."""

    def __init__(self, gate: Gate, agent_name: str, tool: FunctionTool) -> None:
        self.gate = gate
        self.agent_name = agent_name
        self.tool = tool
        self.own_approval = tool.needs_approval
        self._declaration = _declaration(tool)
        function = getattr(tool, "__wrapped__", None)
        self._schema = None
        if function is not None:
            function = function if inspect.isroutine(function) or inspect.isclass(function) else function.__call__
            self._schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
        # The SDK turns a tool's exception into text for the model, so only its handler learns of a failure.
        self._watched = set_function_tool_failure_error_function(copy.copy(tool), self._failed)
        self._watched.timeout_seconds = None  # The stand-in has it.

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        with inside_agent(self.agent_name):
            if guarded_as(self.tool):
                return await invoke_function_tool(function_tool=self._watched, context=context, arguments=arguments)
            try:
                arguments = _one_reading(arguments)
                permit = await self.gate.acheck(self._call(context, arguments, context.tool_call_id))
            except Exception as error:
                if (text := await self._explain(context, error)) is None:
                    raise
                return text
            try:
                async with self.gate.arunning(permit):
                    result = await invoke_function_tool(
                        function_tool=self._watched, context=context, arguments=arguments
                    )
                    self.gate.judge(permit, result)
                    return result
            except ResultWithheld as error:
                return not_run_text(error)

    async def needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        if not guarded_as(self.tool):
            # This hook cannot deny. The check that follows it meets the same error, and tells the model.
            with suppress(Exception), inside_agent(self.agent_name):
                call = self._call(context, json.dumps(arguments), call_id)
                if (pauses := await must_pause(self.gate, call)) is not None:
                    return pauses
        own = self.own_approval
        needed = own(context, arguments, call_id) if callable(own) else own
        return bool(await needed if inspect.isawaitable(needed) else needed)

    def calls(self, context: object, item: ToolApprovalItem) -> list[Call]:
        return [self._call(context, _one_reading(item.arguments or ""), item.call_id or "")]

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
            await self.gate.areport(permit, failure=type(error).__name__)
        return await self._explain(context, error)

    async def _explain(self, context: RunContextWrapper[Any], error: Exception) -> str | None:
        """What to tell the model. None ends the run with the error."""
        if _spoils_a_resume(error):
            return None
        if isinstance(error, SaysoError):
            return not_run_text(error)
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=self.tool, context=context, error=error
        )


def _spoils_a_resume(error: BaseException) -> bool:
    """A result would carry the run past its approved calls. A run that fails can be resumed from the same state."""
    if not (has_identity() and current_identity().awaited):
        return False
    # The SDK wraps the error of a nested agent's tool in its own.
    return is_setback(error) or (error.__cause__ is not None and _spoils_a_resume(error.__cause__))


def _checked_tools(agent: Agent[Any]) -> dict[str, _Checked | Check]:
    if isinstance(agent.get_all_tools, _Tools):
        return agent.get_all_tools.seen
    # A copy of a guarded agent that `clone` did not make.
    invokers = (getattr(tool, "on_invoke_tool", None) for tool in agent.tools)
    others = {tool.name: check for tool in agent.tools if (check := check_of(tool))}
    return {**others, **{each.tool.qualified_name: each for each in invokers if isinstance(each, _Checked)}}


def _hosted(tool: Tool) -> Uncheckable | None:
    """A tool search only finds other tools. Any kind that is not known to run here counts as hosted."""
    if isinstance(tool, FunctionTool | ToolSearchTool) or check_type(tool):
        return None
    return Uncheckable(tool.tool_config["server_label"] if isinstance(tool, HostedMCPTool) else tool.name)


def _one_reading(arguments: str) -> str:
    """The model's JSON with no repeated key, on which two parsers might differ."""
    with suppress(ValueError):
        if isinstance(values := json.loads(arguments.strip() or "{}"), dict):
            return json.dumps(values)
    raise ArgumentError("The arguments are not a JSON object.")


def _latest(call: Call, approvals: list[Approval]) -> str:
    """A run's state has no room for an approval's id. A closed one may have lost its arguments, but not its call's."""
    arguments = json.loads(call.args_json)
    for approval in reversed(approvals):
        # A changed call's approval has the call id of the call that it replaced.
        is_its_own = approval.abridged and approval.call_id == call.call_id and not approval.changed_from_id
        if approval.tool == call.tool and (approval.arguments == arguments or is_its_own):
            return approval.id
    return ""


def _declaration(tool: FunctionTool) -> Declaration | None:
    """Delegating counts as a read, since the other agent's calls are checked."""
    return declaration_of(tool) or (Declaration("read") if isinstance(tool._agent_instance, Agent) else None)


def _target(handoff: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | None:
    target = handoff._agent_ref() if isinstance(handoff, Handoff) and handoff._agent_ref else handoff
    return target if isinstance(target, Agent) else None


def _walk(thing: object) -> Iterable[object] | None:
    if isinstance(thing, Agent):
        tools = [tool for tool in thing.tools if isinstance(tool, FunctionTool)]
        others = [found for tool in thing.tools if check_type(tool) for found in found_in(tool)]
        return [*tools, *others, *filter(None, map(_target, thing.handoffs))]
    if isinstance(thing, FunctionTool):
        tool = thing.on_invoke_tool.tool if isinstance(thing.on_invoke_tool, _Checked) else thing
        found = found_tool(tool.qualified_name, tool, _declaration(tool), tool.params_json_schema)
        return [found, tool._agent_instance] if isinstance(tool._agent_instance, Agent) else [found]
    return None
