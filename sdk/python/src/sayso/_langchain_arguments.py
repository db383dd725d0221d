"""The arguments of a LangChain tool: those that the model gives, and those that the graph injects."""

import copy
from typing import Any

from langchain.tools import InjectedToolArg, ToolRuntime
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, Tool
from langchain_core.tools.base import get_all_basemodel_annotations
from pydantic import BaseModel

from sayso._adapter import require
from sayso._signatures import annotations_of, schema_with

# No public method validates a tool's input without running the tool, and subclasses override this one.
require(BaseTool, "_to_args_and_kwargs")

_SINGLE_INPUT = "tool_input"


def final_arguments(tool: BaseTool, tool_call: ToolCall) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values that the tool will get: the model's, and the injected ones."""
    injected = _injected(tool) | {name for name, value in tool_call["args"].items() if isinstance(value, ToolRuntime)}
    # The tool validates its input again, and a validator may change that in place.
    given = {name: value if name in injected else copy.deepcopy(value) for name, value in tool_call["args"].items()}
    positional, values = tool._to_args_and_kwargs(given, tool_call["id"])
    if positional:
        [values[_SINGLE_INPUT]] = positional
    return (
        {name: value for name, value in values.items() if name not in injected},
        {name: value for name, value in values.items() if name in injected},
    )


def input_schema(tool: BaseTool) -> dict[str, Any]:
    if isinstance(tool, Tool):
        return schema_with(_SINGLE_INPUT)
    schema: Any = tool.tool_call_schema
    if isinstance(schema, dict):
        return schema
    # A function gets its arguments by their fields' names.
    return dict(schema.model_json_schema(by_alias=False) if issubclass(schema, BaseModel) else schema.schema(False))


def _injected(tool: BaseTool) -> set[str]:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    annotations = list(annotations_of(function, include_extras=True).items()) if function else []
    if isinstance(tool.args_schema, type):
        annotations += get_all_basemodel_annotations(tool.args_schema).items()
    return {name for name, kind in annotations if any(map(_marks_injection, getattr(kind, "__metadata__", ())))}


def _marks_injection(mark: object) -> bool:
    return issubclass(mark if isinstance(mark, type) else type(mark), InjectedToolArg)
