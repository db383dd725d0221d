"""The arguments of a Google ADK tool: those that the model may give, and the values that its function gets."""

import inspect
from contextlib import suppress
from typing import Any, get_args

from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.long_running_tool import LongRunningFunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from sayso._errors import ArgumentError
from sayso._signatures import annotations_of, schema_with


def input_schema(tool: BaseTool) -> dict[str, Any] | None:
    """The JSON Schema that the model is given, if it is given one."""
    request = LlmRequest()
    request.append_tools([tool])
    match request.config.tools:
        case [types.Tool(function_declarations=[declared])]:
            schema = declared.parameters_json_schema or _json_schema(declared.parameters)
            return {**schema, "additionalProperties": True} if _takes_any(tool) else dict(schema)
    return None


def final_arguments(tool: BaseTool, args: dict[str, Any], *, validate: bool) -> dict[str, Any]:
    """The arguments as the function's signature has them. ADK alone would pass the text "true" for a bool."""
    if not isinstance(tool, FunctionTool):
        return args
    parameters = inspect.signature(tool.func).parameters
    schema = input_schema(tool) or schema_with(*parameters.keys() - {context_parameter(tool.func)})
    offered = schema.get("properties", {})
    named = {name: p for name, p in parameters.items() if name in offered and p.kind is not p.VAR_KEYWORD}
    # ADK drops what a function does not name, so a made-up `dry_run` must sway no rule and no person. A parameter that
    # the model is not offered, such as a credential, is ADK's to fill in.
    takes_any = _takes_any(tool)
    values = {name: value for name, value in args.items() if name in named or (takes_any and name not in parameters)}
    annotations = annotations_of(tool.func) if validate else {}
    problems = []
    for name, parameter in named.items():
        if name not in values:
            if parameter.default is not parameter.empty:
                values[name] = parameter.default
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                problems.append(f"`{name}` is missing")
        # `limit: int = None` is common, and a model then sends null.
        elif name in annotations and not (values[name] is None and parameter.default is None):
            try:
                with suppress(PydanticUserError):  # Pydantic does not know the type.
                    values[name] = TypeAdapter(annotations[name]).validate_python(values[name])
            except ValidationError as error:
                problems += (f"`{'.'.join(map(str, (name, *each['loc'])))}`: {each['msg']}" for each in error.errors())
    if problems:
        raise ArgumentError(f"The arguments are not valid: {'; '.join(problems)}")
    return values


def context_parameter(function: object) -> str:
    """ADK goes by the annotation, and then by the name."""
    annotations = annotations_of(function) if callable(function) else {}
    return next((name for name, kind in annotations.items() if ToolContext in (kind, *get_args(kind))), "tool_context")


def _takes_any(tool: BaseTool) -> bool:
    if not isinstance(tool, FunctionTool) or type(tool) in (FunctionTool, LongRunningFunctionTool):
        return False
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(tool.func).parameters.values())


def _json_schema(schema: types.Schema | None) -> dict[str, Any]:
    if schema is None:
        return schema_with()
    return schema.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
