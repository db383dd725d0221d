"""Leaves a little of every lasting kind of state behind, and later checks that it is all still there."""

import json
import time
from pathlib import Path

from formats import second_story
from formats.second_story import AGES
from support.pod import policy
from support.rpc import pb
from support.sidecar import ALICE, BOB, CAROL

FIXTURES = Path(__file__).with_name("fixtures")
POLICY = policy(
    {"name": "once", "tools": ["restart"], "effect": "limit", "limit": {"calls": 1, "per": AGES}},
    *second_story.RULES,
    more_tools=second_story.TOOLS,
    groups={"dba": [CAROL]},
    approvals={"pending_for": AGES, "valid_for": AGES, "grant_for": AGES},
    audit={"keep_for": AGES, "max_size": second_story.AUDIT_SIZE},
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
        "format_2": second_story.tell(pod),
        "freeze": pod.freeze(requester=BOB),
        "hashes": [event.hash for event in pod.audit()],
        "keys": json.loads(pod.public_key_file().read_text()),
        "time": int(time.time()),
    }
    pod.drain()
    return facts


def assert_remembered(pod, facts):
    if "format_2" in facts:
        second_story.assert_remembered(pod, facts["format_2"])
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
