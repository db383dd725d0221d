"""What clients were told, and what the audit says, in plain values."""

from typing import NamedTuple


class Answer(NamedTuple):
    """Enum values are by name, without their prefix. A call that ended in a gRPC error has no Answer."""

    # check, approve, reject, redeem or report
    operation: str
    began: float
    ended: float
    # A verdict or an outcome.
    result: str
    reason: str = ""
    # The tool and its arguments.
    call: tuple[str, str] = ("", "")
    approval_id: str = ""
    # Of the check itself, or of the check that issued the grant.
    decision_id: str = ""
    person: str = ""


class Event(NamedTuple):
    chain: str
    sequence: int
    kind: str
    verdict: str = ""
    reason: str = ""
    call: tuple[str, str] = ("", "")
    approval_id: str = ""
    decision_id: str = ""
    actor: str = ""


class Standing(NamedTuple):
    """An approval as a replica holds it at the end."""

    state: str
    approvers: frozenset[str]


class History(NamedTuple):
    answers: list[Answer]
    events: list[Event]
    # For each replica, its approvals by id.
    replicas: list[dict[str, Standing]]
    # For each tool that needs approval, who must give it.
    quorums: dict[str, set[str]]
