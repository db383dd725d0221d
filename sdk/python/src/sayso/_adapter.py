"""Everything that a framework's adapter needs. It is private, and changes with the adapters.

    call = Call(name, final_arguments, declaration_of(tool))
    permit = gate.check(call)  # Raises ApprovalRequired, Denied or SidecarError.
    with gate.running(permit):
        result = run(call.arguments)

To pause, `gate.prepare(call)` first and keep the approval's id; to resume, check with that `approval_id`.
For manifests, an adapter's module defines `_walk`: see `sayso._manifest`.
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
