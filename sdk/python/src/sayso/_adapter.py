"""Everything that a framework's adapter needs. It is private, and changes with the adapters.

    gate = gate_of(client)
    call = Call(name, final_arguments, declaration_of(tool))
    permit = gate.check(call)  # Or `acheck`. Returns on ALLOW alone, and otherwise raises a SaysoError.
    with gate.running(permit):  # Or `arunning`.
        result = run(call.arguments)

- Where a framework's hooks cannot wrap the tool, run it under `sealed(permit)` and call `gate.report` afterwards.
- To pause, `gate.prepare(call)` first and keep the approval's id. To resume, check with that `approval_id`, or inside
  `resuming(approvals)`.
- A tool with a `guarded_as` name checks itself. A second check would spend its approval.
- `assuming(current_identity())` carries the identity to a thread that was given no context.
- For manifests, an adapter's module defines `_walk`: see `sayso._manifest`.
"""

from sayso._call import Call
from sayso._client import AsyncClient, Client
from sayso._context import Identity, Permit, assuming, current_identity, inside_agent, resuming, sealed
from sayso._declaration import Declaration, declaration_of, guarded_as
from sayso._gate import Gate
from sayso._manifest import FoundTool

__all__ = [
    "Call",
    "Declaration",
    "FoundTool",
    "Gate",
    "Identity",
    "Permit",
    "assuming",
    "current_identity",
    "declaration_of",
    "gate_of",
    "guarded_as",
    "inside_agent",
    "resuming",
    "sealed",
]


def gate_of(client: Client | AsyncClient | None) -> Gate:
    """The gate behind a client, or behind a default one."""
    return (client or Client())._gate
