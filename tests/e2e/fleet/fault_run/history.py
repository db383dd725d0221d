"""What clients were told, and what the audit says, in plain values."""

from typing import NamedTuple


class Answer(NamedTuple):
    """Enum values are by name, without their prefix. A call that ended in a gRPC error has no Answer."""

    # check, approve, reject, redeem, report, stand, revoke, stop, freeze or change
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
    # Who answered, or the requester of a check or a freeze.
    person: str = ""
    conversation: str = ""
    standing_ids: tuple[str, ...] = ()
    # Of a change: the call that takes the place of `call`.
    changed_call: tuple[str, str] = ("", "")
    # Of a freeze: it was not lifted before this moment.
    held_until: float = 0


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
    standing_ids: tuple[str, ...] = ()


class Terms(NamedTuple):
    """What a person asked to let stand. It is noted before they ask, since the answer may be lost."""

    requester: str
    conversation: str
    files: frozenset[str]
    calls: int


class Ending(NamedTuple):
    """An approval as a replica holds it at the end."""

    state: str
    approvers: frozenset[str]


class History(NamedTuple):
    answers: list[Answer]
    events: list[Event]
    # For each replica, its approvals by id.
    replicas: list[dict[str, Ending]]
    # For each tool that needs approval, who must give it.
    quorums: dict[str, set[str]]
    # By the id of the approval.
    terms: dict[str, Terms]
    # The approvals, and the decisions of the grants, that the first release left unspent and were then tried.
    inherited: frozenset[str]
