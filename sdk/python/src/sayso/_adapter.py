"""Everything that a framework's adapter needs. It is private, and changes with the adapters.

    gate = gate_of(client)
    call = Call(name, final_arguments, declaration_of(tool))
    permit = gate.check(call)  # Or `acheck`. Returns on ALLOW alone, and otherwise raises a SaysoError.
    with gate.running(permit):  # Or `arunning`.
        result = run(call.arguments)
        gate.judge(permit, result)

- The final arguments are those that the tool will get: validated, and with defaults. A rule must not see the text
  "true" where the tool sees True.
- The model is given `not_run(error)` for a call that did not run, and for a `ResultWithheld` from `running`.
- To pause, keep the id of the held call's approval. To go on, give it to `gate.resume`. If that fails with an
  error that `is_setback`, the run must stay paused.
- A tool with a `guarded_as` name checks itself. A second check would spend its approval.
- Give `require_accepted` each tool that cannot be checked, as early as the framework shows it.
- Give `require` each hook that is overridden and each private name that is used.
- For manifests, an adapter's module defines `_walk`: see `sayso._manifest`.
"""

from sayso._call import Call
from sayso._client import AsyncClient, Client
from sayso._context import Permit, current_identity, has_identity, inside_agent, running
from sayso._declaration import Declaration, declaration_of, guarded_as
from sayso._errors import ResultWithheld, is_setback
from sayso._gate import Gate
from sayso._manifest import FoundTool, found_tool, used_by
from sayso._results import not_run, not_run_text
from sayso._unchecked import Uncheckable, require_accepted

__all__ = [
    "Call",
    "Declaration",
    "FoundTool",
    "Gate",
    "Permit",
    "ResultWithheld",
    "Uncheckable",
    "current_identity",
    "declaration_of",
    "found_tool",
    "gate_of",
    "guarded_as",
    "has_identity",
    "inside_agent",
    "is_setback",
    "not_run",
    "not_run_text",
    "require",
    "require_accepted",
    "running",
    "unsupported",
    "used_by",
]


def gate_of(client: Client | AsyncClient | None) -> Gate:
    """The gate behind a client, or behind a default one."""
    return (client or Client())._gate


def require(owner: object, *names: str) -> None:
    """A hook that a framework has dropped is never called, so an adapter without it must not load."""
    kind = owner if isinstance(owner, type) else type(owner)
    for name in names:
        if name not in dir(owner):
            raise unsupported(f"{kind.__module__}.{kind.__name__} has no `{name}`")


def unsupported(why: str) -> ImportError:
    return ImportError(
        f"Sayso cannot guard this version of the framework: {why}. Upgrade sayso, or install a version of the "
        "framework that it was tested with"
    )
