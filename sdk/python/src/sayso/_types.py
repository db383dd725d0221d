"""What the sidecar's answers become. No repr shows a token, arguments or saved state."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sayso import _wire as pb


def word(enum: Any, number: int) -> str:
    """An enum value without its prefix, in lower case. One from a newer sidecar is `unknown`."""
    value = enum.DESCRIPTOR.values_by_number.get(number)
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return str(value.name.removeprefix(prefix).lower()) if value else "unknown"


@dataclass(frozen=True, kw_only=True)
class StandingOffer:
    """The most that a `remember` rule lets stand."""

    rule: str
    tools: tuple[str, ...]
    """The rule's globs. Empty means every tool."""
    scope: tuple[str, ...] = field(repr=False)
    """The phrases hold text from the agent, so show each apart, and escape it."""
    max_duration: float
    """In seconds."""
    max_calls: int


@dataclass(frozen=True, kw_only=True)
class Rejection:
    """Who rejected a call, when and why."""

    subject: str
    message: str = field(repr=False)
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Approval:
    """One exact call, and what people have said about it."""

    id: str
    code: str
    state: str
    """`pending`, `approved`, `rejected`, `expired`, `used` or `cancelled`."""
    requester: str
    requester_verified: bool
    conversation: str
    tool: str
    level: str
    reason: str
    reason_declared: bool
    """The reason is the agent's word, not the policy's."""
    args_json: str = field(repr=False)
    masked_args_json: str = field(repr=False)
    """The arguments with secrets redacted. Empty where they hold none."""
    abridged: bool
    """Part of the call is left out, so a frontend must not offer Approve."""
    propose_only: bool
    """Approving records an opinion, and the call never runs."""
    preview: tuple[str, str] | None = field(repr=False)
    agent_path: tuple[str, ...]
    session_id: str
    call_id: str
    approvers: tuple[str, ...]
    rejection: str | None = field(repr=False)
    """The message of the person who rejected it, if one did."""
    expire_time: datetime
    resume_prompt: str = field(repr=False)
    resume_state: bytes = field(repr=False)
    effects: tuple[str, ...] = field(default=(), repr=False)
    """What the call would do, in words that follow "It would". Empty where its content is not read."""
    labels: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    """With secrets redacted."""
    offer: StandingOffer | None = None
    """While it is open: what would stand, if whoever approves it chooses that."""
    stands: bool = False
    """It was allowed to stand, though it may have ended since."""
    waiting_for: tuple[str, ...] = ()
    """While pending: the votes that it lacks, in words that follow "Waiting for"."""
    earlier_rejection: Rejection | None = None
    """The same call was rejected within the last day."""
    changed_to_id: str = ""
    """A person changed the call. This approval is then `rejected`, and that one is for the changed call."""
    changed_args_json: str = field(default="", repr=False)
    changed_from_id: str = ""
    """This call came from a person's change to that approval's."""

    @property
    def arguments(self) -> dict[str, Any]:
        """A fresh copy of the arguments, as JSON values."""
        return dict(json.loads(self.args_json or "{}"))

    @property
    def changed_arguments(self) -> dict[str, Any] | None:
        """A fresh copy of the arguments that a person put in their place, if one did. Only the agent is given them."""
        return dict(json.loads(self.changed_args_json)) if self.changed_args_json else None


def approval_from(wire: pb.Approval) -> Approval:
    return Approval(
        id=wire.id,
        code=wire.code,
        state=word(pb.ApprovalState, wire.state),
        requester=wire.requester,
        requester_verified=wire.requester_verified,
        conversation=wire.conversation,
        tool=wire.tool,
        level=word(pb.Level, wire.level),
        reason=wire.reason,
        reason_declared=wire.reason_declared,
        args_json=wire.args_json,
        masked_args_json=wire.masked_args_json,
        abridged=wire.abridged,
        propose_only=wire.propose_only,
        preview=(wire.preview.before, wire.preview.after) if wire.HasField("preview") else None,
        agent_path=tuple(wire.context.agent_path),
        session_id=wire.context.session_id,
        call_id=wire.context.call_id,
        approvers=tuple(vote.subject for vote in wire.votes if vote.choice == pb.CHOICE_APPROVE),
        rejection=next((vote.message for vote in wire.votes if vote.choice == pb.CHOICE_REJECT), None),
        expire_time=wire.expire_time.ToDatetime(UTC),
        resume_prompt=_with_owner(wire) if wire.resume_prompt else "",
        resume_state=wire.resume_state,
        effects=tuple(wire.effects),
        labels=dict(wire.labels),
        offer=_offer_from(wire.offer) if wire.HasField("offer") else None,
        stands=wire.stands,
        waiting_for=tuple(wire.waiting_for),
        earlier_rejection=_rejection_from(wire.earlier_rejection) if wire.HasField("earlier_rejection") else None,
        changed_to_id=wire.changed_to_id,
        changed_args_json=wire.changed_args_json,
        changed_from_id=wire.changed_from_id,
    )


def _with_owner(wire: pb.Approval) -> str:
    """The prompt goes to the root agent's model, which may not have the tool."""
    if not wire.context.agent_path:
        return wire.resume_prompt
    *above, owner = (f"`{name}`" for name in wire.context.agent_path)
    route = f", which is reached through {', then '.join(above)}" if above else ""
    return (
        f"The tool `{wire.tool}` belongs to the agent {owner}{route}. If you are not that agent, hand it the rest of "
        f"this message word for word.\n{wire.resume_prompt}"
    )


def _offer_from(wire: pb.StandingOffer) -> StandingOffer:
    return StandingOffer(
        rule=wire.rule,
        tools=tuple(wire.tools),
        scope=tuple(wire.scope),
        max_duration=wire.max_duration.ToTimedelta().total_seconds(),
        max_calls=wire.max_calls,
    )


def _rejection_from(wire: pb.Vote) -> Rejection:
    return Rejection(subject=wire.subject, message=wire.message, time=wire.time.ToDatetime(UTC))


def shared_labels(approvals: Sequence[Approval]) -> dict[str, str]:
    first = approvals[0].labels if approvals else {}
    return {name: value for name, value in first.items() if all(a.labels.get(name) == value for a in approvals)}


@dataclass(frozen=True)
class Answers:
    """A conversation's approved, rejected, changed and expired calls, oldest first."""

    conversation: str
    approvals: tuple[Approval, ...]

    @property
    def labels(self) -> dict[str, str]:
        """Those that all the approvals have."""
        return shared_labels(self.approvals)

    @property
    def prompt(self) -> str:
        """A message that tells the model of each answer."""
        answered = {approval.id for approval in self.approvals}
        return "\n\n".join(_prompt(approval, answered) for approval in self.approvals)


def _prompt(approval: Approval, answered: set[str]) -> str:
    if approval.state == "approved":
        return approval.resume_prompt
    said = f" The person said: {approval.rejection}" if approval.rejection else ""
    outcome = "was rejected" if approval.state == "rejected" else "expired"
    if approval.changed_to_id:
        outcome = "was changed"
    arguments = approval.masked_args_json or approval.args_json
    told = f"The call to the tool `{approval.tool}` with {arguments} {outcome}, and did not run.{said}"
    # Where the changed call has an answer of its own, that one says whether to make it.
    if approval.changed_args_json and approval.changed_to_id not in answered:
        return f"{told}\n{approval.resume_prompt}"
    return told


@dataclass(frozen=True, kw_only=True)
class Grant:
    """What an executor needs to run one allowed call."""

    token: str = field(repr=False)
    tool: str
    arguments: dict[str, Any] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Redeemed:
    """A call whose grant has been spent. Run it on `arguments`, which are the values that were checked."""

    arguments: dict[str, Any] = field(repr=False)
    requester: str
    approvers: tuple[str, ...]
    decision_id: str


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """What came of a person's reply or decision."""

    outcome: str
    """`recorded`, `refused` or `not_a_decision`."""
    reason: str | None
    message: str
    approvals: tuple[Approval, ...]
    forward_to_agent: bool
