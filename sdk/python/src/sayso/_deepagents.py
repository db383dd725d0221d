"""deepagents' `task` tool. It runs sub-agents that were built without their parent's middleware."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool


def task_function(tool: BaseTool) -> Callable[..., Any] | None:
    """The function behind the tool, if it is deepagents' `task`."""
    function = getattr(tool, "func", None)
    if not inspect.isfunction(function) or function.__name__ != "task":
        return None
    return function if str(function.__module__).startswith("deepagents.") else None


class Task:
    """What a `task` tool was built from. A middleware cannot reach its siblings, so only the closure tells."""

    def __init__(self, function: Callable[..., Any]) -> None:
        values = _closure(function)
        try:
            self.specs: list[dict[str, Any]] = list(values["subagents_by_name"].values())
            self.graphs: list[Any] = list(values["subagent_graphs"].values())
            self._options = {name: values[name] for name in ("private_state_keys", "state_schema")}
        except KeyError as missing:
            raise ImportError(
                f"Sayso cannot guard this version of deepagents: its `task` tool has no {missing}. "
                "Install a version that the package's extra allows"
            ) from None

    def functions_with(self, middleware: AgentMiddleware[Any, Any], lacking: list[str]) -> dict[str, Any]:
        """The tool's `func` and `coroutine`, built again with that middleware last in the named sub-agents."""
        from deepagents.middleware.subagents import _build_task_tool

        specs: list[Any] = [
            spec | {"middleware": [*spec.get("middleware", ()), middleware]} if spec["name"] in lacking else spec
            for spec in self.specs
        ]
        tool = _build_task_tool(specs, **self._options)
        return {name: getattr(tool, name) for name in ("func", "coroutine")}


def _closure(function: Callable[..., Any]) -> dict[str, Any]:
    """The variables that a function shares with those defined beside it."""
    values: dict[str, Any] = {}
    waiting = [function]
    while waiting:
        for name, value in inspect.getclosurevars(waiting.pop()).nonlocals.items():
            if name not in values and inspect.isfunction(value):
                waiting.append(value)
            values[name] = value
    return values
