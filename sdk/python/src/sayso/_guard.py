"""Puts a check in front of a plain function."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

from sayso._call import Call
from sayso._context import running
from sayso._declaration import DECLARATION, GUARDED_AS, IGNORED, Declaration, declaration_of, guarded_as
from sayso._errors import ArgumentError
from sayso._gate import Gate


class Binder:
    """Gives a call one form however it was spelled: every argument by name, with defaults filled in."""

    def __init__(self, function: Callable[..., Any], tool: str, ignore: Collection[str]) -> None:
        self._tool = tool
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        if unknown := sorted(set(ignore) - set(parameters)):
            raise ValueError(f"`{tool}` has no parameter `{unknown[0]}` to ignore")
        self.ignored = set(ignore)
        first, owner = next(iter(parameters), ""), function.__qualname__.rpartition(".")[0]
        if first in ("self", "cls") and owner and not owner.endswith("<locals>"):
            self.ignored.add(first)
        self._keywords = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)

    def bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], declaration: Declaration | None
    ) -> tuple[Call, inspect.BoundArguments]:
        """The call to check, and the same values laid out for the function."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = dict(bound.arguments)
        unchecked = {name: named.pop(name) for name in self.ignored}
        extra = named.pop(self._keywords, {}) if self._keywords else {}
        if extra and (twice := extra.keys() & named.keys()):
            raise ArgumentError(f"the argument `{min(twice)}` is given both by position and by keyword")
        call = Call(self._tool, {**named, **extra}, declaration, unchecked=unchecked)
        for name, value in call.arguments.items():
            (extra if name in extra else bound.arguments)[name] = value
        return call, bound


def guard(gate: Gate, function: Any, name: str | None, wait: float, ignore: Collection[str]) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(guard(gate, function.__func__, name, wait, ignore))
    if not inspect.isroutine(function):
        raise TypeError("guard takes a function: put it beneath a framework's decorator, or use that one's adapter")
    tool = name or function.__name__
    if guarded_as(function):
        raise TypeError(f"`{tool}` is guarded already")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"`{tool}` is a generator, whose body would run long after its check")
    binder, inner = Binder(function, tool, ignore), declaration_of(function)
    if inner and inner.content and (hidden := set(ignore) & set(inner.content.names)):
        raise ValueError(f"`{tool}` cannot ignore `{min(hidden)}`, which says what a call does")

    def guarded(*args: Any, **kwargs: Any) -> Any:
        call, bound = binder.bind(args, kwargs, marks.get(DECLARATION, inner))
        permit = gate.check(call, wait=wait)
        if permit.grant or permit.needs_result:
            with gate.running(permit):
                result = _finished(tool, function(*bound.args, **bound.kwargs))
                gate.judge(permit, result)
                return result
        # A plain read has nothing to report, and is the call whose cost matters.
        previous = running.set(permit)
        try:
            return _finished(tool, function(*bound.args, **bound.kwargs))
        finally:
            running.reset(previous)

    async def aguarded(*args: Any, **kwargs: Any) -> Any:
        call, bound = binder.bind(args, kwargs, marks.get(DECLARATION, inner))
        permit = await gate.acheck(call, wait=wait)
        async with gate.arunning(permit):
            result = await function(*bound.args, **bound.kwargs)
            gate.judge(permit, result)
            return result

    wrapper = functools.wraps(function)(aguarded if inspect.iscoroutinefunction(function) else guarded)
    # Read at each call, since a decorator above the guard is applied after it.
    marks = vars(wrapper)
    marks[GUARDED_AS] = tool
    marks[IGNORED] = binder.ignored
    return wrapper


def _finished(tool: str, result: object) -> object:
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError(f"`{tool}` returned a coroutine, which would run outside its guard: make it `async def`")
    return result
