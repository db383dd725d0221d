"""The checks for the OpenAI Agents SDK's tools that run here and are not functions: shells, patches and the like."""

import copy
import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from types import SimpleNamespace
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    AsyncComputer,
    ComputerProvider,
    ComputerTool,
    CustomTool,
    LocalShellCommandRequest,
    LocalShellTool,
    RunContextWrapper,
    ShellCommandRequest,
    ShellResult,
    ShellTool,
    Tool,
    ToolApprovalItem,
    resolve_computer,
)
from agents.tool_context import ToolContext
from pydantic import BaseModel

from sayso import SaysoError
from sayso._adapter import (
    Call,
    Declaration,
    FoundTool,
    Gate,
    declaration_of,
    found_tool,
    guarded_as,
    inside_agent,
    not_run_text,
    require,
)
from sayso._gate import RETURNED_AN_ERROR
from sayso._signatures import schema_with

require(CustomTool, "runtime_needs_approval")

_ACTIONS = ("click", "double_click", "drag", "keypress", "move", "screenshot", "scroll", "type", "wait")
_CHECK = "__sayso_check__"


class Check:
    """Checks one tool's calls as they reach the host's code, after the SDK's approvals and hooks."""

    own_approval: Any = False
    """The tool's own `needs_approval`."""
    parameters: tuple[str, ...] = ()

    def __init__(self, gate: Gate, agent_name: str, tool: Any) -> None:
        self.gate = gate
        self.agent_name = agent_name
        self.tool = tool

    def stand_in(self) -> Any:
        """A copy of the tool, with the check in front."""
        twin = copy.copy(self.tool)
        vars(twin).update(self._replacements(), **{_CHECK: self})
        return twin

    def calls(self, context: object, item: ToolApprovalItem) -> list[Call]:
        """The calls that an interruption stands for."""
        return []

    def _replacements(self) -> dict[str, Any]:
        raise NotImplementedError

    def _call(self, arguments: dict[str, Any], call_id: str | None) -> Call:
        return Call(self.tool.name, arguments, _declaration(self.tool), call_id=call_id or "")

    async def _run(self, call: Callable[[], Call], body: Callable[[], Any]) -> Any:
        with inside_agent(self.agent_name):
            permit = await self.gate.acheck(call())
            async with self.gate.arunning(permit):
                result = await _awaited(body())
                if _has_failed(result):
                    permit.failure = RETURNED_AN_ERROR
                self.gate.judge(permit, result)
                return result

    async def _run_or_tell(self, call: Callable[[], Call], body: Callable[[], Any]) -> Any:
        """The SDK gives the model the text of what these tools raise."""
        try:
            return await self._run(call, body)
        except SaysoError as error:
            raise SaysoError(not_run_text(error)) from error

    def _pausing(self, arguments: Callable[[Any], dict[str, Any]]) -> Callable[..., Any]:
        async def needs_approval(context: RunContextWrapper[Any], request: Any, call_id: str) -> bool:
            # This hook cannot deny. The check that follows it meets the same error, and tells the model.
            with suppress(Exception), inside_agent(self.agent_name):
                if (pauses := await must_pause(self.gate, self._call(arguments(request), call_id))) is not None:
                    return pauses
            own = self.own_approval
            return bool(await _awaited(own(context, request, call_id)) if callable(own) else own)

        return needs_approval


class _Shell(Check):
    parameters = ("commands", "timeout_ms", "max_output_length")

    def _replacements(self) -> dict[str, Any]:
        self.own_approval = self.tool.needs_approval
        return {"executor": self._execute, "needs_approval": self._pausing(asdict)}

    async def _execute(self, request: ShellCommandRequest) -> Any:
        data = request.data
        return await self._run_or_tell(
            lambda: self._call(asdict(data.action), data.call_id), lambda: self.tool.executor(request)
        )

    def calls(self, context: object, item: ToolApprovalItem) -> list[Call]:
        action = _fields(_fields(item.raw_item)["action"])
        arguments = {name: action.get(name) for name in self.parameters}
        return [self._call(arguments | {"timeout_ms": arguments["timeout_ms"] or None}, item.call_id)]


class _LocalShell(Check):
    """The SDK cannot pause for this tool, and ends the run if it raises. So the model is told of a held call."""

    parameters = ("command", "env", "timeout_ms", "user", "working_directory")

    def _replacements(self) -> dict[str, Any]:
        return {"executor": self._execute}

    async def _execute(self, request: LocalShellCommandRequest) -> Any:
        arguments = request.data.action.model_dump(exclude={"type"})
        try:
            return await self._run(
                lambda: self._call(arguments, request.data.call_id), lambda: self.tool.executor(request)
            )
        except SaysoError as error:
            return not_run_text(error)


class _Patch(Check):
    """Each of a patch's operations is a call."""

    parameters = ("type", "path", "diff", "move_to")

    def _replacements(self) -> dict[str, Any]:
        self.own_approval = self.tool.needs_approval
        methods = {name: functools.partial(self._edit, name) for name in ("create_file", "update_file", "delete_file")}
        return {"editor": SimpleNamespace(**methods), "needs_approval": self._pausing(self._arguments)}

    async def _edit(self, method: str, operation: ApplyPatchOperation) -> Any:
        return await self._run_or_tell(
            lambda: self._call(self._arguments(operation), operation.call_id),
            lambda: getattr(self.tool.editor, method)(operation),
        )

    def calls(self, context: object, item: ToolApprovalItem) -> list[Call]:
        raw = _fields(item.raw_item)
        operations = [_fields(operation) for operation in raw.get("operations") or [raw["operation"]]]
        arguments = ({name: each.get(name) for name in self.parameters} for each in operations)
        # The SDK ignores a deletion's diff.
        return [self._call(a | {"diff": None} if a["type"] == "delete_file" else a, item.call_id) for a in arguments]

    def _arguments(self, operation: ApplyPatchOperation) -> dict[str, Any]:
        return {name: getattr(operation, name) for name in self.parameters}


class _Custom(Check):
    parameters = ("input",)

    def _replacements(self) -> dict[str, Any]:
        self.own_approval = self.tool.runtime_needs_approval()
        needs_approval = self._pausing(lambda text: {"input": text})
        return {"on_invoke_tool": self._invoke, "runtime_needs_approval": lambda: needs_approval}

    async def _invoke(self, context: ToolContext[Any], text: str) -> Any:
        return await self._run_or_tell(
            lambda: self._call({"input": text}, context.tool_call_id), lambda: self.tool.on_invoke_tool(context, text)
        )

    def calls(self, context: object, item: ToolApprovalItem) -> list[Call]:
        return [self._call({"input": item.arguments or ""}, item.call_id)]


class _Computer(Check):
    """Each action is a call. The model can only be sent a screenshot, so an action that is not allowed ends the run."""

    def stand_in(self) -> Any:
        twin = replace(self.tool, computer=ComputerProvider(self._create))
        vars(twin)[_CHECK] = self
        return twin

    async def _create(self, *, run_context: RunContextWrapper[Any]) -> Any:
        # The SDK disposes of what it resolves when the run ends.
        return _CheckedComputer(self, await resolve_computer(tool=self.tool, run_context=run_context))

    def action(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        _, *parameters = inspect.signature(getattr(AsyncComputer, name)).parameters
        tool = _action(self.tool, name)

        @functools.wraps(method)  # The SDK reads the signature to learn whether the method takes modifier keys.
        async def act(*args: Any, **kwargs: Any) -> Any:
            arguments = dict(zip(parameters, args, strict=False)) | kwargs
            return await self._run(
                lambda: Call(tool.name, arguments, tool.declaration), lambda: method(*args, **kwargs)
            )

        return act


@AsyncComputer.register
class _CheckedComputer:
    def __init__(self, check: _Computer, computer: object) -> None:
        self.__wrapped__ = computer
        vars(self).update({name: check.action(name, getattr(computer, name)) for name in _ACTIONS})

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)


async def must_pause(gate: Gate, call: Call) -> bool | None:
    """Whether the call interrupts the run. None leaves that to the tool's own `needs_approval`."""
    approval = await gate.aprepare_any(call)
    if approval and approval.state == "pending":
        return True
    # The person who changed the call has answered for the tool too, and no later answer would resume the run.
    return False if approval and approval.changed_from_id else None


def check_of(tool: Tool) -> Check | None:
    """The check in front of a stand-in."""
    return getattr(tool, _CHECK, None)


def check_type(tool: object) -> type[Check] | None:
    """What checks a tool of this kind, if it runs here."""
    match tool:
        case ShellTool() if tool.executor is not None:
            return _Shell
        case LocalShellTool():
            return _LocalShell
        case ApplyPatchTool():
            return _Patch
        case CustomTool():
            return _Custom
        case ComputerTool():
            return _Computer
    return None


def checks_itself(tool: Tool) -> bool:
    return bool(guarded_as(_handler(tool)))


def found_in(tool: Tool) -> list[FoundTool]:
    tool = check.tool if (check := check_of(tool)) else tool
    if isinstance(tool, ComputerTool):
        return [_action(tool, name) for name in _ACTIONS]
    schema = schema_with(*(check_type(tool) or Check).parameters)
    return [found_tool(tool.name, _handler(tool), _declaration(tool), schema)]


def _action(tool: ComputerTool[Any], name: str) -> FoundTool:
    return FoundTool(
        f"computer_{name}", Declaration("read") if name in ("screenshot", "wait") else declaration_of(tool)
    )


def _declaration(tool: Tool) -> Declaration | None:
    return declaration_of(tool) or declaration_of(_handler(tool))


def _handler(tool: Tool) -> object:
    return next((getattr(tool, name) for name in ("executor", "editor", "on_invoke_tool") if hasattr(tool, name)), None)


def _has_failed(result: object) -> bool:
    match result:
        case ApplyPatchResult(status="failed") | {"status": "failed"}:
            return True
        case ShellResult(output=commands):
            return any(command.exit_code or command.status == "timeout" for command in commands)
    return False


def _fields(item: Any) -> dict[str, Any]:
    """An item of the Responses API, which a run that was saved and loaded holds as a dict."""
    return item.model_dump() if isinstance(item, BaseModel) else dict(item)


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
