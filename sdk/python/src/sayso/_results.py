"""What a call's result says: whether a tool that ran has failed, and why one did not run."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress

from sayso._errors import ApprovalRequired, Denied, SaysoError

IsFailure = Callable[[str, object], bool]

_A_PERSONS_ANSWER = ("approval_rejected", "approval_changed")


def says_it_failed(result: object) -> bool:
    """The conventions of the frameworks and of MCP, for a failure that is returned and not raised."""
    match parsed(result):
        case Mapping() as fields:
            status, flagged = fields.get("status"), any(map(fields.get, ("error", "isError", "is_error")))
        case other:
            status = getattr(other, "status", None)
            flagged = any(getattr(other, name, None) is True for name in ("isError", "is_error"))
    return flagged or (isinstance(status, str) and status.lower() == "error")


def parsed(result: object) -> object:
    """The object that a text spells in JSON. Anything else is returned as it is."""
    if isinstance(result, str) and result.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(result)
    return result


def not_run(error: SaysoError) -> dict[str, str]:
    """The result of a call that was held or denied, or got no verdict. The TypeScript package has the same shapes."""
    if isinstance(error, ApprovalRequired):
        return {"status": "held", "approval_id": error.approval.id, "error": str(error)}
    if isinstance(error, Denied):
        answer = {"approval_id": error.approval.id} if error.approval and error.reason in _A_PERSONS_ANSWER else {}
        return {"status": "denied", "reason": error.reason, **answer, "error": str(error)}
    return {"status": "error", "error": str(error)}


def not_run_text(error: SaysoError) -> str:
    return json.dumps(not_run(error), ensure_ascii=False)
