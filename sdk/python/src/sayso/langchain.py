"""LangChain and LangGraph: `create_agent(model, tools, middleware=[SaysoMiddleware()], checkpointer=...)`."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, interrupt

from sayso import Approval, ApprovalRequired, AsyncClient, Client, SaysoError
from sayso._adapter import (
    Call,
    Gate,
    Permit,
    ResultWithheld,
    current_identity,
    declaration_of,
    found_tool,
    gate_of,
    guarded_as,
    inside_agent,
    is_setback,
    not_run,
    require,
    require_accepted,
)
from sayso._checkpoints import Checkpoints, paused_for
from sayso._deepagents import Task, task_function
from sayso._gate import RETURNED_AN_ERROR
from sayso._langchain_arguments import final_arguments, input_schema
from sayso._langchain_unchecked import graphs_run_by, has_middleware, uncheckable
from sayso._results import parsed

__all__ = ["SaysoMiddleware"]

require(AgentMiddleware, "wrap_tool_call", "awrap_tool_call", "wrap_model_call", "awrap_model_call")

_log = logging.getLogger("sayso")
_Result = ToolMessage | Command[Any]


class SaysoMiddleware(AgentMiddleware[Any, Any]):
    """Checks an agent's tool calls. A held call interrupts the outermost graph, and is checked again on resuming.

    A tool that cannot be checked raises `TypeError` before the model is called, unless `unchecked` names it.
    """

    def __init__(self, client: Client | AsyncClient | None = None, *, unchecked: Iterable[str] = ()) -> None:
        super().__init__()
        self._gate = gate_of(client)
        self._unchecked = frozenset(unchecked)
        self._tasks: WeakKeyDictionary[object, dict[str, Any]] = WeakKeyDictionary()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        self._require_checkable(request.tools)
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        self._require_checkable(request.tools)
        return await handler(request)

    def _require_checkable(self, tools: Iterable[object]) -> None:
        require_accepted(uncheckable(tools, SaysoMiddleware), self._unchecked, "SaysoMiddleware")

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        if request.tool is None:
            return _error(request.tool_call, "There is no tool of that name.")
        with _inside_this_agent():
            return handler(self._checked(request, request.tool))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        if request.tool is None:
            return _error(request.tool_call, "There is no tool of that name.")
        with _inside_this_agent():
            return await handler(self._checked(request, request.tool))

    def _checked(self, request: ToolCallRequest, tool: BaseTool) -> ToolCallRequest:
        # A later middleware may swap the tool for another of the runtime's, as a person's edit does.
        # Older versions give it no way to.
        tools = map(self._with_checked_subagents, (tool, *getattr(request.runtime, "tools", ())))
        first, *others = (_Checked(self._gate, each).stand_in() for each in tools)
        return replace(
            request, tool=first, runtime=replace(request.runtime, tools=others) if others else request.runtime
        )

    def _with_checked_subagents(self, tool: BaseTool) -> BaseTool:
        if (function := task_function(tool)) is None:
            return tool
        if function not in self._tasks:
            self._require_checkable([tool])  # A resumed run reaches its tools before its model.
            task = Task(function)
            declared = (spec for spec in task.specs if "runnable" not in spec)
            lacking = [spec["name"] for spec in declared if not has_middleware(spec, SaysoMiddleware)]
            self._tasks[function] = task.functions_with(self, lacking) if lacking else {}
        return tool.model_copy(update=self._tasks[function])

    def before_agent(self, state: Any, runtime: Any) -> None:
        """New input drops a thread's interrupted calls, so nobody should still be asked about them."""
        with _tidying():
            if (checkpoints := Checkpoints()).session:
                for approval in _abandoned(self._gate.approvals(current_identity().conversation), checkpoints):
                    self._gate.cancel(approval.id)

    async def abefore_agent(self, state: Any, runtime: Any) -> None:
        with _tidying():
            if (checkpoints := Checkpoints()).session:
                for approval in _abandoned(await self._gate.aapprovals(current_identity().conversation), checkpoints):
                    await self._gate.acancel(approval.id)


class _Checked:
    """Checks as the tool is invoked, which is after every middleware has edited or retried the call."""

    def __init__(self, gate: Gate, tool: BaseTool) -> None:
        self._gate, self._tool = gate, tool

    def stand_in(self) -> BaseTool:
        twin = self._tool.model_copy()
        vars(twin).update(invoke=self._invoke, ainvoke=self._ainvoke)
        vars(twin).update(dict.fromkeys(("run", "arun", "_run", "_arun"), self._refuse))
        return twin

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError(f"running `{self._tool.name}` this way would skip its check: invoke it with a tool call")

    def _invoke(self, tool_call: ToolCall, config: RunnableConfig | None = None) -> Any:
        gate, checkpoints = self._gate, Checkpoints()
        try:
            if guarded_as(getattr(self._tool, "func", None)):
                return self._tool.invoke(tool_call, config)
            call = self._call(tool_call, checkpoints)
            earlier = paused_for(checkpoints.interrupts(), call.call_id)
            can_pause = bool(earlier)
            if earlier:
                _discard_resume_values()
            elif _may_write(call) and gate.would_hold(call):
                checkpoints.require_saved()
                can_pause = True
            try:
                permit = gate.resume(call, earlier)
            except ApprovalRequired as held:
                if not can_pause:  # It is a read, or a standing approval has just run out.
                    try:
                        checkpoints.require_saved()
                    except Exception:
                        gate.cancel(held.approval.id)
                        raise
                _pause(call, held)
        except SaysoError as error:
            if is_setback(error):
                _stay_paused(checkpoints.interrupts(), error)
            return _not_run(tool_call, error)
        try:
            with gate.running(permit):
                return self._judged(permit, self._tool.invoke(tool_call, config))
        except ResultWithheld as error:
            return _not_run(tool_call, error)

    async def _ainvoke(self, tool_call: ToolCall, config: RunnableConfig | None = None) -> Any:
        gate, checkpoints = self._gate, Checkpoints()
        try:
            if guarded_as(getattr(self._tool, "coroutine", None) or getattr(self._tool, "func", None)):
                return await self._tool.ainvoke(tool_call, config)
            call = self._call(tool_call, checkpoints)
            earlier = paused_for(await checkpoints.ainterrupts(), call.call_id)
            can_pause = bool(earlier)
            if earlier:
                _discard_resume_values()
            elif _may_write(call) and await gate.awould_hold(call):
                await checkpoints.arequire_saved()
                can_pause = True
            try:
                permit = await gate.aresume(call, earlier)
            except ApprovalRequired as held:
                if not can_pause:  # It is a read, or a standing approval has just run out.
                    try:
                        await checkpoints.arequire_saved()
                    except Exception:
                        await gate.acancel(held.approval.id)
                        raise
                _pause(call, held)
        except SaysoError as error:
            if is_setback(error):
                _stay_paused(await checkpoints.ainterrupts(), error)
            return _not_run(tool_call, error)
        try:
            async with gate.arunning(permit):
                return self._judged(permit, await self._tool.ainvoke(tool_call, config))
        except ResultWithheld as error:
            return _not_run(tool_call, error)

    def _judged(self, permit: Permit, result: Any) -> Any:
        """LangChain has already made a message of what the tool returned."""
        update = result.update if isinstance(result, Command) else None
        for message in _listed(update.get("messages") if isinstance(update, dict) else result):
            if isinstance(message, ToolMessage) and permit.owes_result:
                if message.status == "error":
                    permit.failure = RETURNED_AN_ERROR
                self._gate.judge(permit, parsed(message.content))
        return result

    def _call(self, tool_call: ToolCall, checkpoints: Checkpoints) -> Call:
        tool = self._tool
        if not isinstance(tool_call, dict) or tool_call.get("type") != "tool_call":
            self._refuse()
        arguments, injected = final_arguments(tool, tool_call)
        return Call(
            tool.name,
            arguments,
            declaration_of(tool),
            unchecked=injected,
            session_id=checkpoints.session,
            call_id=tool_call["id"] or "",
        )


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _may_write(call: Call) -> bool:
    """A read whose content is not judged is seldom held, so it is spared the request that finds out beforehand."""
    declared = call.declaration
    return declared is None or declared.level != "read" or declared.content is not None


def _pause(call: Call, held: ApprovalRequired) -> NoReturn:
    value = {**not_run(held), "tool": call.tool, "tool_call_id": call.call_id, "message": str(held)}
    while True:  # `interrupt` returns while there is a resume value, and none of those is an answer.
        interrupt(value)


def _stay_paused(interrupts: list[Interrupt], error: SaysoError) -> None:
    """A result would end the task, and with it those of its interrupts that a later resume could still answer."""
    if interrupts:
        _log.warning("the graph stays interrupted, since resuming it failed: %s", error)
        raise GraphInterrupt(interrupts)


def _discard_resume_values() -> None:
    """They were meant for this call, so no later `interrupt` may take one as its answer."""
    with suppress(GraphInterrupt):
        while True:
            interrupt(None)


def _abandoned(approvals: list[Approval], checkpoints: Checkpoints) -> list[Approval]:
    # An approved or changed call stays, since the new input may be the prompt to make it.
    pending = (approval for approval in approvals if approval.state == "pending" and not approval.changed_from_id)
    return [approval for approval in pending if checkpoints.left_behind(approval.session_id)]


@contextmanager
def _tidying() -> Iterator[None]:
    try:
        yield
    except SaysoError as error:
        _log.warning("abandoned calls were not cancelled: %s", error)


def _inside_this_agent() -> AbstractContextManager[None]:
    return inside_agent(get_config().get("metadata", {}).get("lc_agent_name") or "agent")


def _not_run(tool_call: ToolCall, error: SaysoError) -> ToolMessage:
    return _error(tool_call, str(error), not_run(error))


def _error(tool_call: ToolCall, text: str, artifact: object = None) -> ToolMessage:
    return ToolMessage(text, artifact=artifact, name=tool_call["name"], tool_call_id=tool_call["id"], status="error")


def _walk(thing: object) -> Iterable[object] | None:
    match thing:
        case Pregel():
            nodes = thing.nodes.values()
            graphs = [graph for node in nodes for graph in node.subgraphs if isinstance(graph, Pregel)]
            return [*graphs, *(node.bound for node in nodes if isinstance(node.bound, ToolNode))]
        case ToolNode():
            return thing.tools_by_name.values()
        case BaseTool():
            graphs = Task(task).graphs if (task := task_function(thing)) else graphs_run_by(thing)
            found = found_tool(thing.name, thing, declaration_of(thing), input_schema(thing))
            return [found, *(graph for graph in graphs if isinstance(graph, Pregel))]
    return None
