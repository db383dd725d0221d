"""deepagents' `task` tool. It runs sub-agents that were built without their parent's middleware."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool

from sayso._adapter import unsupported


def task_function(tool: BaseTool) -> Callable[..., Any] | None:
    """The function behind the tool, if it is the one with which deepagents runs sub-agents."""
    function = getattr(tool, "func", None)
    if not inspect.isfunction(function) or not str(function.__module__).startswith("deepagents."):
        return None
    return function if "task" in (tool.name, function.__name__) or function.__module__.endswith(".subagents") else None


class Task:
    """What a `task` tool was built from. A middleware cannot reach its siblings, so only the closure tells."""

    def __init__(self, function: Callable[..., Any]) -> None:
        values = _closure(function)
        if "subagent_graphs" not in values:
            raise unsupported("the `task` tool of deepagents has no `subagent_graphs`")
        self.graphs: list[Any] = list(values["subagent_graphs"].values())
        try:
            self.specs: list[dict[str, Any]] = list(values["subagents_by_name"].values())
            self._options = {name: values[name] for name in ("private_state_keys", "state_schema")}
        except KeyError:  # Older versions keep only the graphs, so each must have been built with the middleware.
            self.specs = [{"name": name, "runnable": graph} for name, graph in values["subagent_graphs"].items()]

    def functions_with(self, middleware: AgentMiddleware[Any, Any], lacking: list[str]) -> dict[str, Any]:
        """The tool's `func` and `coroutine`, built again with that middleware last in the named sub-agents."""
        from deepagents import SubAgentMiddleware
        from deepagents.backends import StateBackend

        specs: list[Any] = [
            spec | {"middleware": [*spec.get("middleware", ()), middleware]} if spec["name"] in lacking else spec
            for spec in self.specs
        ]
        # The tool makes no use of the backend: each sub-agent's own middleware has the real one.
        [tool] = SubAgentMiddleware(backend=StateBackend(), subagents=specs, **self._options).tools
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
