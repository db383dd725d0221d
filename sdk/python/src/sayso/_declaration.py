"""The decorators. They mark a tool and return it as it was, so its signature and schema stay the same."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar, Unpack, get_args, overload

from sayso._content import Content, ContentOptions, content_from

Tool = TypeVar("Tool")
Level = Literal["read", "confirm", "destructive"]
Role = Literal["viewer", "operator", "admin"]
Preview = Callable[..., tuple[str, str] | Awaitable[tuple[str, str]]]

DECLARATION = "__sayso_declaration__"
GUARDED_AS = "__sayso_guarded_as__"
IGNORED = "__sayso_ignored__"
# Where decorators, methods and the frameworks' tool objects keep the function that they wrap.
_INNER = ("__func__", "__wrapped__", "func", "coroutine", "function")


class Decorator(Protocol):
    def __call__(self, tool: Tool, /) -> Tool: ...


@dataclass(frozen=True)
class Declaration:
    level: Level
    reason: str = ""
    role: Role | None = None
    preview: Preview | None = None
    content: Content | None = None

    def __post_init__(self) -> None:
        if self.level != "read" and not (isinstance(self.reason, str) and self.reason.strip()):
            raise TypeError(f'@{self.level} needs a reason that completes "This action ...": @{self.level}("...")')
        if self.role is not None and self.role not in get_args(Role):
            raise ValueError(f"role must be viewer, operator or admin, not {self.role!r}")
        if self.level == "read" and self.content and self.content.writes:
            raise ValueError("a tool that `writes` is not @read_only: declare it with @confirm or @destructive")

    def mark(self, tool: Tool, /) -> Tool:
        if self.content and (function := next(filter(inspect.isroutine, _layers(tool)), None)):
            self.content.require_parameters(function)
        # A function further in may serve other tools too, so only this one and its guards are marked.
        guards = [layer for layer in _layers(tool) if hasattr(layer, GUARDED_AS)]
        for layer in (tool, *guards):
            marks = vars(getattr(layer, "__func__", layer))
            if marks.setdefault(DECLARATION, self) != self:
                raise ValueError(f"this tool is already declared as {marks[DECLARATION].level}")
        return tool


@overload
def read_only(tool: Tool, /) -> Tool: ...
@overload
def read_only(
    *, role: Role | None = None, preview: Preview | None = None, **content: Unpack[ContentOptions]
) -> Decorator: ...
def read_only(
    tool: object = None,
    /,
    *,
    role: Role | None = None,
    preview: Preview | None = None,
    **content: Unpack[ContentOptions],
) -> object:
    """Declares that a tool changes nothing. The options are those of `confirm`."""
    if isinstance(tool, str):
        raise TypeError("@read_only takes no reason")
    mark = Declaration("read", "", role, preview, content_from(content)).mark
    return mark if tool is None else mark(tool)


def confirm(
    reason: str, *, role: Role | None = None, preview: Preview | None = None, **content: Unpack[ContentOptions]
) -> Decorator:
    """Declares that a tool changes something that can be changed back.

    `preview` takes any of the tool's arguments by name, and returns the text before and after the change.

    `shell`, `argv` (with `program`) and `sql` (with `dialect`) name a parameter whose content decides each call's
    level. `reads`, `writes` and `urls` name those that hold paths or URLs.
    """
    return Declaration("confirm", reason, role, preview, content_from(content)).mark


def destructive(
    reason: str, *, role: Role | None = None, preview: Preview | None = None, **content: Unpack[ContentOptions]
) -> Decorator:
    """Declares that what a tool does cannot be undone. The options are those of `confirm`."""
    return Declaration("destructive", reason, role, preview, content_from(content)).mark


def declaration_of(tool: object) -> Declaration | None:
    """The outermost declaration on a function, or on a framework's tool and what it wraps."""
    for layer in _layers(tool):
        found = getattr(layer, DECLARATION, None)
        if isinstance(found, Declaration):
            return found
    return None


def guarded_as(tool: object) -> str | None:
    """The name under which `guard` checks this tool, if it does."""
    return getattr(guard_of(tool), GUARDED_AS, None)


def guard_of(tool: object) -> Any:
    """The function that `guard` made, if this tool has one."""
    return next((layer for layer in _layers(tool) if isinstance(getattr(layer, GUARDED_AS, None), str)), None)


def _layers(tool: object, depth: int = 16) -> Iterator[object]:
    yield tool
    if depth and not inspect.isclass(tool):
        inner = next((found for name in _INNER if callable(found := getattr(tool, name, None))), None)
        if inner is not None:
            yield from _layers(inner, depth - 1)
