"""Everything that a framework's adapter needs. It is private, and changes with the adapters.

    gate = gate_of(client)
    call = Call(name, final_arguments, declaration_of(tool))
    permit = gate.check(call)  # Or `acheck`. Returns on ALLOW alone, and otherwise raises a SaysoError.
    with gate.running(permit):  # Or `arunning`.
        result = run(call.arguments)

- The final arguments are those that the tool will get: validated, and with defaults. A rule must not see the text
  "true" where the tool sees True.
- To pause, keep the id of the held call's approval. To go on, give it to `gate.resume`.
- A tool with a `guarded_as` name checks itself. A second check would spend its approval.
- Give `require_accepted` each tool that cannot be checked, as early as the framework shows it.
- Give `require` each hook that is overridden and each private name that is used.
- For manifests, an adapter's module defines `_walk`: see `sayso._manifest`.
"""

from sayso._call import Call
from sayso._client import AsyncClient, Client
from sayso._context import Permit, current_identity, inside_agent, running
from sayso._declaration import Declaration, declaration_of, guarded_as
from sayso._gate import Gate
from sayso._manifest import FoundTool, used_by
from sayso._unchecked import Uncheckable, require_accepted

__all__ = [
    "Call",
    "Declaration",
    "FoundTool",
    "Gate",
    "Permit",
    "Uncheckable",
    "current_identity",
    "declaration_of",
    "gate_of",
    "guarded_as",
    "inside_agent",
    "require",
    "require_accepted",
    "running",
    "used_by",
]


def gate_of(client: Client | AsyncClient | None) -> Gate:
    """The gate behind a client, or behind a default one."""
    return (client or Client())._gate


def require(owner: type, *names: str) -> None:
    """A hook that a framework has dropped is never called, so an adapter without it must not load."""
    for name in names:
        if name not in dir(owner):
            raise ImportError(
                f"Sayso cannot guard this version of the framework: {owner.__module__}.{owner.__name__} has no "
                f"`{name}`. Install a version that the package's extra allows"
            )
