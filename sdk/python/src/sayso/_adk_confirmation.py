"""Google ADK's own `require_confirmation`, in the versions that ask for it inside the tool.

There the approval would be spent on a run that only asks, and the confirmed call would be held again. So it is asked
for before the check, as later versions do by themselves.
"""

import inspect
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext

from sayso._adapter import require
from sayso._adk_arguments import context_parameter

require(FunctionTool(require), "_require_confirmation")


async def unconfirmed(tool: BaseTool, arguments: dict[str, Any], context: ToolContext) -> dict[str, str] | None:
    """The result of a call that lacks the confirmation which its tool requires. It asks for one if none was given."""
    answer = context.tool_confirmation
    if (answer and answer.confirmed) or not await _is_required(tool, arguments, context):
        return None
    if answer:
        return {"error": f"`{tool.name}` was not confirmed, and did not run."}
    context.request_confirmation(hint=f"Confirm or reject this call to `{tool.name}`.")
    context.actions.skip_summarization = True
    return {"error": f"`{tool.name}` has not run, since it needs a confirmation."}


async def _is_required(tool: BaseTool, arguments: dict[str, Any], context: ToolContext) -> bool:
    required = getattr(tool, "_require_confirmation", False)
    if callable(required):
        values = {**arguments, context_parameter(getattr(tool, "func", required)): context}
        parameters = inspect.signature(required).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        required = required(**{name: value for name, value in values.items() if takes_any or name in parameters})
    return bool(await required if inspect.isawaitable(required) else required)
