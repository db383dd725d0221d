"""Leaves a little of every lasting kind of state behind, and later checks that it is all still there."""

import json
from pathlib import Path

from support.pod import policy
from support.rpc import pb
from support.sidecar import ALICE, BOB, CAROL

FIXTURES = Path(__file__).with_name("fixtures")
AGES = "99years"
AGES_SECONDS = 99 * 365 * 86400
POLICY = policy(
    {"name": "once", "tools": ["restart"], "effect": "limit", "limit": {"calls": 1, "per": AGES}},
    {
        "name": "edits",
        "tools": ["edit"],
        "effect": "remember",
        "remember": {"scope": '["edit " + args.file]', "for": AGES},
    },
    {
        "name": "dba",
        "tools": ["edit"],
        "when": 'args.file == "schema"',
        "effect": "require_approval",
        "quorum": {"others": 1, "from": ["group:dba"]},
    },
    groups={"dba": [CAROL]},
    approvals={"pending_for": AGES, "valid_for": AGES, "grant_for": AGES},
    audit={"keep_for": AGES},
)
ARGS = {"id": 9007199254740993, "name": "café"}


def tell(pod):
    pod.read({"password": "not kept"})
    pod.check("restart")
    half_approved = pod.ask("drop", ARGS, resume_state=b"\0saved", preview={"before": "a", "after": "b"})
    pod.vote(half_approved, BOB)
    spent, unspent = pod.grant(args={"n": 1}), pod.grant(args={"n": 2})
    pod.redeem(spent, args={"n": 1})
    facts = {
        "half_approved": half_approved,
        "approved": pod.approved(args={"n": 3}),
        "spent_grant": spent,
        "unspent_grant": unspent,
        "format_2": tell_format_2(pod),
        "freeze": pod.freeze(requester=BOB),
        "hashes": [event.hash for event in pod.audit()],
        "keys": json.loads(pod.public_key_file().read_text()),
    }
    pod.drain()
    return facts


def tell_format_2(pod):
    standing = pod.standing("edit", {"file": "kept"}, seconds=AGES_SECONDS, calls=2)
    revoked = pod.standing("edit", {"file": "revoked"}, seconds=AGES_SECONDS)
    grants = {file: pod.check("edit", {"file": file, "n": 1}).grant for file in ["kept", "revoked"]}
    pod.revoke(revoked)
    [changed, _] = pod.change(pod.ask(args={"replicas": 9}), {"replicas": 3}).approvals
    return {
        "standing": standing,
        "grants": grants,
        "named": pod.approved("edit", {"file": "schema"}),
        "changed": changed.id,
    }


def assert_format_2_remembered(pod, facts):
    assert pod.standing_uses() == {facts["standing"]: 1}
    redeemed = {
        file: pod.redeem(grant, "edit", {"file": file, "n": 1}).reason for file, grant in facts["grants"].items()
    }
    assert redeemed == {"kept": pb.REASON_STANDING_APPROVAL, "revoked": pb.REASON_GRANT_REVOKED}
    assert pod.check("edit", {"file": "kept", "n": 2}).standing_approval_ids == [facts["standing"]]
    for file in facts["grants"]:
        assert pod.check("edit", {"file": file, "n": 3}).verdict == pb.VERDICT_APPROVAL_REQUIRED

    assert pod.vote(facts["named"], BOB).reason == pb.REASON_NOT_NAMED
    pod.vote(facts["named"], CAROL)
    assert pod.check("edit", {"file": "schema"}).verdict == pb.VERDICT_ALLOW

    allowed = pod.check(args={"replicas": 3})
    assert (allowed.verdict, allowed.approval.id) == (pb.VERDICT_ALLOW, facts["changed"])
    assert allowed.approval.changed_from_id
    # The old call is denied for a day, and after that it is held anew.
    assert pod.check(args={"replicas": 9}).verdict != pb.VERDICT_ALLOW


def assert_remembered(pod, facts):
    if "format_2" in facts:
        assert_format_2_remembered(pod, facts["format_2"])
    assert set(facts["hashes"]) <= {event.hash for event in pod.audit()}
    assert pod.freezes() == {facts["freeze"]}
    assert pod.check("restart").reason == pb.REASON_RATE_LIMITED
    assert pod.redeem(facts["spent_grant"], args={"n": 1}).reason == pb.REASON_GRANT_USED
    assert pod.redeem(facts["unspent_grant"], args={"n": 2}).verdict == pb.VERDICT_ALLOW
    assert pod.check(args={"n": 1}).verdict == pb.VERDICT_APPROVAL_REQUIRED
    allowed = pod.check(args={"n": 3})
    assert (allowed.verdict, allowed.approval.id) == (pb.VERDICT_ALLOW, facts["approved"])

    waiting = pod.get(facts["half_approved"])
    assert (json.loads(waiting.args_json), waiting.resume_state) == (ARGS, b"\0saved")
    assert [vote.subject for vote in waiting.votes] == [BOB]
    pod.vote(waiting.id, ALICE)
    assert pod.check("drop", ARGS, preview={"before": "a", "after": "b"}).verdict == pb.VERDICT_ALLOW
