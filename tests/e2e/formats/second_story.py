"""What format 2 added. Some of it is kept for ages, and some for a day at most."""

from support.process import eventually
from support.rpc import pb
from support.sidecar import ALICE, BOB, CAROL

AGES = "99years"
AGES_SECONDS = 99 * 365 * 86400
TOOLS = {"fetch": "read", "test": "read", "mail": "read", "deploy": "read", "pay": "confirm", "upload": "confirm"}
RULES = [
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
    {"name": "seen", "tools": ["fetch"], "effect": "mark", "mark": {"name": "seen", "value": "args.page", "for": AGES}},
    {"name": "careful", "tools": ["mail"], "when": 'marked("seen", args.page)', "effect": "deny"},
    {"name": "passed", "tools": ["test"], "effect": "mark", "mark": {"name": "ok", "for": AGES, "after": "success"}},
    {"name": "test-first", "tools": ["deploy"], "unless": 'marked("ok")', "effect": "deny"},
    {"name": "unasked", "tools": ["pay", "upload"], "effect": "unattended"},
    {"name": "budget", "tools": ["pay"], "effect": "limit", "limit": {"sum": "args.amount", "max": 1, "per": AGES}},
]
# With this, a segment is sealed at 1 MiB.
AUDIT_SIZE = "8MiB"


def tell(pod):
    standing = pod.standing("edit", {"file": "kept"}, seconds=AGES_SECONDS, calls=2)
    revoked = pod.standing("edit", {"file": "revoked"}, seconds=AGES_SECONDS)
    grants = {file: pod.check("edit", {"file": file, "n": 1}).grant for file in ["kept", "revoked"]}
    pod.revoke(revoked)
    [changed, _] = pod.change(pod.ask(args={"replicas": 9}), {"replicas": 3}).approvals
    for page in ["kept", "cleared"]:
        pod.check("fetch", {"page": page})
    pod.call("ClearMark", "admin", name="seen", conversation="thread", value="cleared")
    for amount in [0.1, 0.2]:
        pod.check("pay", {"amount": amount})
    facts = {
        "standing": standing,
        "grants": grants,
        "named": pod.approved("edit", {"file": "schema"}),
        "changed": changed.id,
        "day": tell_for_a_day(pod),
    }
    if not pod.url:
        seal_segment(pod)
    return facts


def tell_for_a_day(pod):
    rejected = {name: pod.ask(args={"rejection": name}) for name in ["told", "untold"]}
    for approval_id in rejected.values():
        pod.vote(approval_id, choice=pb.CHOICE_REJECT, message="not today")
    pod.check(args={"rejection": "told"})
    used = pod.approved(args={"archived": True})
    pod.report(pod.check(args={"archived": True}).decision_id, "done")
    claimed = pod.approved(conversation="claimed")
    claim = pod.call("ClaimAnswers", "agent", conversation_prefix="claimed", lease={"seconds": 600})
    return {
        "rejected": rejected,
        "used": used,
        "claimed": claimed,
        "claim": claim.claim_id,
        "awaits_result": pod.check("test").decision_id,
    }


def seal_segment(pod):
    """Leaves all that came before in a compressed segment with both its indexes."""
    for _ in range(5):
        pod.check("upload", {"text": "x" * 240_000}, conversation="uploads")
    pod.read()
    for pattern in ["*.jsonl.gz", "index/*.events", "index/*.records"]:
        eventually(pattern, lambda pattern=pattern: list((pod.folder / "state/audit").glob(pattern)))


def assert_remembered(pod, facts):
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

    mailed = [pod.check("mail", {"page": page}).reason for page in ["kept", "cleared"]]
    assert mailed == [pb.REASON_RULE_DENIED, pb.REASON_READ_ONLY]
    paid = [pod.check("pay", {"amount": amount}).reason for amount in [0.71, 0.7]]
    assert paid == [pb.REASON_RATE_LIMITED, pb.REASON_UNATTENDED]

    used = facts["day"]["used"]
    scanned = [event.hash for event in pod.audit() if event.approval_id == used]
    assert [event.hash for event in pod.audit(approval_id=used)] == scanned != []


def assert_remembered_minutes_later(pod, facts):
    """It must be over one minute and under ten since the story was told."""
    day = facts["day"]
    assert pod.check(args={"replicas": 9}).reason == pb.REASON_APPROVAL_CHANGED
    untold = pod.check(args={"rejection": "untold"})
    assert (untold.reason, untold.approval.id) == (pb.REASON_APPROVAL_REJECTED, day["rejected"]["untold"])
    again = pod.check(args={"rejection": "told"})
    assert (again.verdict, again.approval.earlier_rejection.message) == (pb.VERDICT_APPROVAL_REQUIRED, "not today")

    used = pod.get(day["used"])
    assert (used.state, used.args_json, used.result.summary) == (pb.APPROVAL_STATE_USED, '{"archived":true}', "done")
    assert [vote.subject for vote in used.votes] == [ALICE]
    assert used in pod.approvals([pb.APPROVAL_STATE_USED])
    assert pod.check(args={"archived": True}).approval.repeats_id == used.id

    assert not pod.call("ClaimAnswers", "agent", conversation_prefix="claimed", lease={"seconds": 1}).claim_id
    pod.call("FinishClaim", "agent", claim_id=day["claim"])
    assert pod.get(day["claimed"]).resumed

    assert pod.check("deploy").reason == pb.REASON_RULE_DENIED
    pod.call("ReportResult", "agent", decision_id=day["awaits_result"], succeeded=True)
    assert pod.check("deploy").reason == pb.REASON_READ_ONLY
