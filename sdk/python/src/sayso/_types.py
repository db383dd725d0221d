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

    @property
    def arguments(self) -> dict[str, Any]:
        """A fresh copy of the arguments, as JSON values."""
        return dict(json.loads(self.args_json or "{}"))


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
        resume_prompt=wire.resume_prompt,
        resume_state=wire.resume_state,
        effects=tuple(wire.effects),
        labels=dict(wire.labels),
    )


def shared_labels(approvals: Sequence[Approval]) -> dict[str, str]:
    first = approvals[0].labels if approvals else {}
    return {name: value for name, value in first.items() if all(a.labels.get(name) == value for a in approvals)}


@dataclass(frozen=True)
class Answers:
    """A conversation's approved, rejected and expired calls, oldest first."""

    conversation: str
    approvals: tuple[Approval, ...]

    @property
    def labels(self) -> dict[str, str]:
        """Those that all the approvals have."""
        return shared_labels(self.approvals)

    @property
    def prompt(self) -> str:
        """A message that tells the model of each answer."""
        return "\n\n".join(map(_prompt, self.approvals))


def _prompt(approval: Approval) -> str:
    if approval.state == "approved":
        return approval.resume_prompt
    said = f" The person said: {approval.rejection}" if approval.rejection else ""
    outcome = "was rejected" if approval.state == "rejected" else "expired"
    arguments = approval.masked_args_json or approval.args_json
    return f"The call to the tool `{approval.tool}` with {arguments} {outcome}, and did not run.{said}"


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
