"""What a function's signature says of its arguments."""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, get_origin, get_type_hints

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def annotations_of(function: Callable[..., Any], *, include_extras: bool = False) -> dict[str, Any]:
    """Each parameter's type, unless it cannot be resolved, as when it is imported only for type checkers."""
    inner = inspect.unwrap(getattr(function, "func", function))
    names = getattr(inner, "__globals__", None) or getattr(inspect.getmodule(inner), "__dict__", {})
    found: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.annotation is not parameter.empty:
            holder = SimpleNamespace(__annotations__={name: parameter.annotation})
            with suppress(AttributeError, NameError, SyntaxError, TypeError):
                found |= get_type_hints(holder, names, include_extras=include_extras)
    return found


def schema_of(function: Callable[..., Any], ignore: Collection[str] = ()) -> dict[str, Any]:
    """The JSON Schema of a call's arguments. Only JSON's own types are named."""
    annotations = annotations_of(function)
    schema: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            schema["additionalProperties"] = True
        elif name not in ignore:
            is_variadic = parameter.kind is parameter.VAR_POSITIONAL
            kind = list if is_variadic else get_origin(annotations.get(name)) or annotations.get(name)
            schema["properties"][name] = next(({"type": word} for of, word in _JSON_TYPES.items() if of is kind), {})
            if parameter.default is parameter.empty and not is_variadic:
                schema["required"].append(name)
    return schema


def schema_with(*names: str) -> dict[str, Any]:
    """The JSON Schema of a call that has these arguments."""
    return {"type": "object", "properties": {name: {} for name in names}}
