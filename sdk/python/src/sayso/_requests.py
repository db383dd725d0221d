"""The requests of frontends and executors, and their answers, for the sync and the async client alike."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from sayso import _wire as pb
from sayso._arguments import snapshot
from sayso._call import unexpected
from sayso._errors import Denied
from sayso._types import Recorded, Redeemed, approval_from, word


def reply(
    subject: str, conversation: str, text: str, sent: datetime, shown: Iterable[str] | None, groups: Iterable[str]
) -> pb.RecordApprovalRequest:
    if sent.utcoffset() is None:
        raise ValueError("`sent` needs a time zone")
    message = pb.Reply(conversation=conversation, text=text)
    message.send_time.FromDatetime(sent)
    if shown is not None:
        message.shown.CopyFrom(pb.Shown(approval_ids=_several(shown)))
    return pb.RecordApprovalRequest(subject=subject, reply=message, groups=_several(groups))


def decision(
    subject: str,
    approval_ids: Iterable[str],
    approve: bool,
    message: str,
    groups: Iterable[str],
    stand_for: float | None,
    stand_calls: int | None,
) -> pb.RecordApprovalRequest:
    if not isinstance(approve, bool):
        raise TypeError("`approve` must be True or False")
    # On the wire zero means as many as are offered, which is the opposite of what a caller would mean by it.
    if stand_calls is not None and (stand_for is None or stand_calls < 1):
        raise ValueError("`stand_calls` must be at least 1, and needs `stand_for`")
    choice = pb.CHOICE_APPROVE if approve else pb.CHOICE_REJECT
    items = [pb.Decision(approval_id=each, choice=choice, message=message) for each in _several(approval_ids)]
    if stand_for is not None:
        for item in items:
            item.stand_for.FromTimedelta(timedelta(seconds=stand_for))
            item.stand_calls = stand_calls or 0
    return pb.RecordApprovalRequest(subject=subject, decisions=pb.Decisions(items=items), groups=_several(groups))


def change(
    subject: str, approval_id: str, patch: Mapping[str, Any], message: str, groups: Iterable[str]
) -> pb.RecordApprovalRequest:
    changed = pb.Change(approval_id=approval_id, patch_json=snapshot(patch)[1], message=message)
    return pb.RecordApprovalRequest(subject=subject, change=changed, groups=_several(groups))


def recorded(response: pb.RecordApprovalResponse) -> Recorded:
    return Recorded(
        outcome=word(pb.Outcome, response.outcome),
        reason=word(pb.Reason, response.reason) if response.reason else None,
        message=response.message,
        approvals=tuple(map(approval_from, response.approvals)),
        forward_to_agent=response.forward_to_agent,
    )


def redeemed(request: pb.RedeemGrantRequest, response: pb.RedeemGrantResponse) -> Redeemed:
    if response.verdict == pb.VERDICT_DENY:
        raise Denied(response.message, word(pb.Reason, response.reason))
    if response.verdict != pb.VERDICT_ALLOW:
        raise unexpected(response.verdict)
    return Redeemed(
        arguments=json.loads(request.args_json),
        requester=response.requester,
        approvers=tuple(response.approvers),
        decision_id=response.decision_id,
    )


def _several(items: Iterable[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)
