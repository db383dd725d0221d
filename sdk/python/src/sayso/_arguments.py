"""A private copy of a call's arguments, and its JSON."""

import copy
import dataclasses
import json
import math
import sys
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from sayso._errors import ArgumentError

_IMMUTABLE = frozenset({str, int, float, bool, type(None)})
_MAX_DEPTH = 100
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")).encode


def snapshot(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """Copies first and encodes the copy, so that no other thread can make the two differ."""
    values = dict(arguments)
    for name, value in values.items():
        if type(value) not in _IMMUTABLE:
            try:
                values[name] = copy.deepcopy(value)
            except Exception as error:
                raise _unfit(name, f"is a {type(value).__name__} that cannot be copied") from error
    try:
        return values, _encode(_object(values.items(), "", 1))
    except ValueError as error:  # An integer with more digits than Python will print.
        raise ArgumentError(f"the arguments have no JSON form: {error}") from None


def _plain(value: Any, path: str, depth: int) -> Any:
    kind = type(value)
    if kind is str:
        return _text(value, path)
    if kind is float and not math.isfinite(value):
        raise _unfit(path, "is not a finite number")
    if kind in _IMMUTABLE:
        return value
    if depth >= _MAX_DEPTH:
        raise _unfit(path.partition(".")[0].partition("[")[0], f"is over {_MAX_DEPTH} levels deep, or holds itself")
    if isinstance(value, Enum):
        return _plain(value.value, path, depth)
    if isinstance(value, dict):
        return _object(value.items(), path, depth + 1)
    if isinstance(value, list | tuple):
        return [_plain(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(value)]
    if isinstance(value, set | frozenset):
        return sorted((_plain(item, f"{path}[]", depth + 1) for item in value), key=_encode)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal) and not value.is_finite():
        raise _unfit(path, "is not a finite number")
    if isinstance(value, Decimal | UUID | PurePath):
        return _text(str(value), path)
    if dataclasses.is_dataclass(kind):
        return _object(((f.name, getattr(value, f.name)) for f in dataclasses.fields(kind)), path, depth + 1)
    pydantic = sys.modules.get("pydantic")
    if pydantic and isinstance(value, pydantic.AnyUrl):
        return _text(str(value), path)
    if pydantic and isinstance(value, pydantic.RootModel):
        return _plain(value.root, path, depth + 1)
    if pydantic and isinstance(value, pydantic.BaseModel):
        # Not model_dump: an excluded field or a custom serializer would hide a value from the approver.
        fields = [(field.alias or name, getattr(value, name)) for name, field in kind.model_fields.items()]
        return _object([*fields, *(value.model_extra or {}).items()], path, depth + 1)
    raise _unfit(path, f"is of type {kind.__name__}")


def _object(items: Iterable[tuple[Any, Any]], path: str, depth: int) -> dict[str, Any]:
    result = {}
    for key, value in items:
        if type(key) is not str:
            key = key.value if isinstance(key, Enum) else key
            if type(key) is not str:
                raise _unfit(path, f"has a key of type {type(key).__name__}")
        if _text(key, path) in result:
            raise _unfit(path, "has two keys that are spelled alike")
        result[key] = _plain(value, f"{path}.{key}" if path else key, depth)
    return result


def _text(text: str, path: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise _unfit(path, "holds a lone surrogate") from None
    return text


def _unfit(path: str, problem: str) -> ArgumentError:
    subject = f"the argument `{path}`" if path else "the call"
    return ArgumentError(f"{subject} {problem}, so it has no faithful JSON form")
