"""Finds the tools of a LangChain agent whose calls would never reach its middleware."""

import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from sayso._adapter import Uncheckable, guarded_as, unsupported, used_by
from sayso._deepagents import Task, task_function

# The model's calls to these come back as tool calls. A tool search only finds other tools.
_LOCAL_TYPES = re.compile(
    r"function|custom|object|(bash|text_editor|memory|computer|computer_toolset)_\d+|tool_search.*"
)
# A description with no type is a function's if it has one of these keys. Otherwise each key names a provider's tool.
_LOCAL_KEYS = {"name", "title", "function", "function_declarations", "toolSpec", "cachePoint"}


def uncheckable(tools: Iterable[object], middleware: type) -> Iterator[Uncheckable]:
    """Among an agent's tools, and those of the agents that they run. `middleware` is the class that checks."""
    for tool in tools:
        if isinstance(tool, dict):
            yield from map(Uncheckable, _provider_tools(tool))
        elif isinstance(tool, BaseTool) and (task := task_function(tool)):
            for spec in Task(task).specs:
                yield from _of_subagent(spec, middleware)
        elif isinstance(tool, BaseTool):
            for graph in graphs_run_by(tool):
                yield from _of_graph(graph, f"the agent that `{tool.name}` runs", middleware)


def graphs_run_by(tool: BaseTool) -> list[Any]:
    return [graph for name in ("func", "coroutine") for graph in used_by(getattr(tool, name, None), Pregel)]


def has_middleware(spec: dict[str, Any], middleware: type) -> bool:
    return any(isinstance(each, middleware) for each in spec.get("middleware", ()))


def _of_subagent(spec: dict[str, Any], middleware: type) -> Iterator[Uncheckable]:
    if "runnable" not in spec:
        if not has_middleware(spec, middleware):  # One that has its own also has its own list of accepted tools.
            yield from uncheckable(spec["tools"], middleware)
    elif isinstance(spec["runnable"], Pregel):
        yield from _of_graph(spec["runnable"], f"the sub-agent `{spec['name']}`", middleware)
    else:
        yield Uncheckable(spec["name"], "is a sub-agent whose tools cannot be seen")


def _of_graph(graph: Pregel[Any], owner: str, middleware: type) -> Iterator[Uncheckable]:
    functions = {name: getattr(node.bound, "func", None) for name, node in graph.nodes.items()}
    if any(isinstance(getattr(function, "__self__", None), middleware) for function in functions.values()):
        return
    why = f"belongs to {owner}, which needs a `SaysoMiddleware` of its own"
    if inspect.isfunction(model := functions.get("model")):  # Only this node of `create_agent` has a provider's tools.
        variables = inspect.getclosurevars(model).nonlocals
        if "default_tools" not in variables and model.__module__.startswith("langchain.agents."):
            raise unsupported("the model node of `create_agent` has no `default_tools`")
        for tool in variables.get("default_tools", ()):
            if isinstance(tool, dict):
                yield from map(Uncheckable, _provider_tools(tool))
    for node in graph.nodes.values():
        if isinstance(node.bound, ToolNode):
            yield from (
                Uncheckable(name, why) for name, tool in node.bound.tools_by_name.items() if not guarded_as(tool)
            )
        for subgraph in node.subgraphs:
            if isinstance(subgraph, Pregel):
                yield from _of_graph(subgraph, owner, middleware)


def _provider_tools(tool: dict[str, Any]) -> list[str]:
    if "type" not in tool:
        return [] if _LOCAL_KEYS & tool.keys() else list(tool)
    if _LOCAL_TYPES.fullmatch(str(tool["type"])):
        return []
    return [next(str(tool[key]) for key in ("name", "server_label", "mcp_server_name", "type") if key in tool)]
