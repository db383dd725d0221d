"""Finds an agent's tools, sub-agents included, and lists their declarations.

An adapter's module takes part by defining `_walk(thing) -> Iterable[object] | None`. For one of its framework's
agents, toolsets or tools, that gives each tool as a `FoundTool` and each sub-agent or toolset as itself, to be
walked in turn. For anything else it returns None.
"""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sayso._declaration import GUARDED_AS, IGNORED, Declaration, declaration_of, guard_of, guarded_as
from sayso._signatures import schema_of, schema_with

Schema = dict[str, Any]

# Each framework's module, and its adapter's.
_ADAPTERS = {
    "google.adk": "sayso.adk",
    "langchain_core": "sayso.langchain",
    "langgraph": "sayso.langchain",
    "agents": "sayso.openai_agents",
    "pydantic_ai": "sayso.pydantic_ai",
}


@dataclass(frozen=True)
class FoundTool:
    name: str
    declaration: Declaration | None
    schema: Schema | None = field(default=None, compare=False)
    """The JSON Schema of its arguments, by the names that rules see."""


def found_tool(name: str, tool: object, declaration: Declaration | None, schema: Schema | None) -> FoundTool:
    """A framework's tool. Where it has a `guard`, the name and the arguments are those that the guard checks."""
    if guarded := guard_of(tool):
        return FoundTool(getattr(guarded, GUARDED_AS), declaration, schema_of(guarded, getattr(guarded, IGNORED)))
    return FoundTool(name, declaration, schema)


def find_tools(root: object) -> list[FoundTool]:
    """The tools in an agent, a function, a module, or a list or dict of those."""
    found, queue = [], [root]
    seen: dict[int, object] = {}  # The objects are kept, so that no id is used twice.
    while queue:
        thing = queue.pop()
        if id(thing) not in seen:
            seen[id(thing)] = thing
            if isinstance(thing, FoundTool):
                found.append(thing)
            else:
                queue += _parts(thing)
    if not found:
        raise ValueError("no tools were found")
    return sorted(found, key=lambda tool: tool.name)


def manifest(tools: Iterable[FoundTool]) -> dict[str, list[dict[str, object]]]:
    """Leaves out the tools that have no decorator, which stay unknown to the sidecar."""
    entries: dict[str, dict[str, object]] = {}
    schemas: dict[str, Schema | None] = {}
    for tool in tools:
        declared = tool.declaration
        fields = {"level": declared.level, "reason": declared.reason, "role": declared.role} if declared else {}
        entry: dict[str, object] = {"name": tool.name, **{key: value for key, value in fields.items() if value}}
        if declared and declared.content:
            entry |= declared.content.in_manifest()
        if entries.setdefault(tool.name, entry) != entry:
            raise ValueError(f"two tools are named `{tool.name}`, and are declared differently")
        schemas[tool.name] = _either(schemas.get(tool.name, tool.schema), tool.schema)
    for name, schema in schemas.items():
        if schema:
            entries[name]["inputSchema"] = schema
    return {"tools": [entry for entry in entries.values() if "level" in entry]}


def _either(one: Schema | None, other: Schema | None) -> Schema | None:
    """For two tools of one name: a rule may name the arguments of either."""
    if one is None or other is None:
        return None
    if one == other:
        return one
    merged = schema_with(*{**one.get("properties", {}), **other.get("properties", {})})
    is_open = any(each.get("additionalProperties") or "properties" not in each for each in (one, other))
    return merged | {"additionalProperties": True} if is_open else merged


def used_by(function: object, kind: type) -> list[object]:
    """The globals and closure variables of that kind which a tool's code names: the agents that it delegates to."""
    function = inspect.unwrap(function) if callable(function) else None
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return []
    try:
        names = inspect.getclosurevars(function)
    except ValueError:  # One of its closure's variables has no value.
        return []
    return [value for value in (*names.nonlocals.values(), *names.globals.values()) if isinstance(value, kind)]


def _parts(thing: object) -> Iterable[object]:
    if inspect.isroutine(thing):
        return [found_tool(thing.__name__, thing, declaration_of(thing), _schema(thing))]
    if inspect.ismodule(thing):
        public = (value for name, value in vars(thing).items() if not name.startswith("_"))
        return [value for value in public if _belongs(value, thing.__name__)]
    if (parts := _adapted(thing)) is not None:
        return parts
    if isinstance(thing, Mapping):
        return thing.values()
    if isinstance(thing, list | tuple | set | frozenset):
        return thing
    raise TypeError(f"cannot find the tools of a {type(thing).__name__}: name an agent, a module or a list of tools")


def _schema(function: Callable[..., Any]) -> Schema | None:
    try:
        return schema_of(function)
    except ValueError:  # A built-in function may have no signature.
        return None


def _belongs(value: object, module: str) -> bool:
    if inspect.isroutine(value):
        return bool(getattr(value, "__module__", None) == module or declaration_of(value) or guarded_as(value))
    return _adapted(value) is not None


def _adapted(thing: object) -> Iterable[object] | None:
    for framework, adapter in _ADAPTERS.items():
        ours = any(f"{kind.__module__}.".startswith(f"{framework}.") for kind in type(thing).__mro__)
        if ours and framework in sys.modules and importlib.util.find_spec(adapter):
            parts: Iterable[object] | None = importlib.import_module(adapter)._walk(thing)
            if parts is not None:
                return parts
    return None
