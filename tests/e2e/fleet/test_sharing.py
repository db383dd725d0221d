"""What one pod does holds on every other."""

import json
from concurrent.futures import ThreadPoolExecutor

from fleet.moves import assert_handshake, at_once, flush
from support import jwt
from support.pod import policy
from support.process import eventually
from support.rpc import pb, status_of
from support.sidecar import ALICE, BOB


def test_a_call_is_raised_approved_and_run_on_three_pods(pods):
    assert_handshake(*pods(3))


def test_racing_pods_raise_one_approval_and_spend_it_and_its_grant_once(pods):
    fleet = pods(3)
    for turn in range(5):
        race_through_one_call(fleet, {"turn": turn})


def race_through_one_call(fleet, args):
    [approval_id] = set(at_once(lambda pod: pod.ask(args=args), fleet * 3))
    fleet[0].vote(approval_id)
    checks = at_once(lambda pod: pod.check(args=args, approval_id=approval_id), fleet * 3)
    assert sorted(check.reason for check in checks) == [pb.REASON_APPROVED] + [pb.REASON_APPROVAL_USED] * 8
    [grant] = [check.grant for check in checks if check.grant]
    redemptions = at_once(lambda pod: pod.redeem(grant, args=args), fleet * 3)
    assert sorted(answer.reason for answer in redemptions) == [pb.REASON_APPROVED] + [pb.REASON_GRANT_USED] * 8


def test_a_quorum_gathers_across_pods_and_a_watcher_sees_each_state(pods):
    first, second, third = pods(3)
    approval_id = first.ask("drop")
    assert third.get(approval_id).state == pb.APPROVAL_STATE_PENDING
    watch = third.watch(approval_id)
    seen = [next(watch)]
    for pod in first, second:
        pod.vote(approval_id, ALICE)
    assert second.check("drop").verdict == pb.VERDICT_APPROVAL_REQUIRED
    second.vote(approval_id, BOB)
    assert jwt.claims(first.check("drop").grant)["approvers"] == [ALICE, BOB]

    seen += [next(watch) for _ in range(3)]
    assert [(approval.state, len(approval.votes)) for approval in seen] == [
        (pb.APPROVAL_STATE_PENDING, 0),
        (pb.APPROVAL_STATE_PENDING, 1),
        (pb.APPROVAL_STATE_APPROVED, 2),
        (pb.APPROVAL_STATE_USED, 2),
    ]


def test_a_rejection_on_another_pod_takes_back_an_approval(pods):
    first, second = pods(2)
    second.vote(first.approved(), BOB, pb.CHOICE_REJECT)
    assert first.check().reason == pb.REASON_APPROVAL_REJECTED


def test_a_limit_counts_the_whole_fleet(pods):
    limit = {"name": "storm", "effect": "limit", "limit": {"calls": 5, "per": "1h", "by": "agent"}}
    answers = at_once(lambda pod: pod.check("restart"), pods(3, policy=policy(limit)) * 6)
    assert sorted(answer.reason for answer in answers) == [pb.REASON_UNATTENDED] * 5 + [pb.REASON_RATE_LIMITED] * 13


def test_a_freeze_stops_writes_at_once_and_reaches_reads(pods):
    first, second = pods(2)
    grant, approval_id = second.grant(), second.approved()
    freeze = first.freeze(from_level=pb.LEVEL_READ)
    assert second.check(approval_id=approval_id).reason == pb.REASON_FROZEN
    assert second.redeem(grant).reason == pb.REASON_FROZEN
    assert second.read().reason == pb.REASON_FROZEN

    second.thaw(freeze)
    eventually("the thaw", lambda: first.read().verdict == pb.VERDICT_ALLOW)
    assert first.check(approval_id=approval_id).verdict == pb.VERDICT_ALLOW
    assert first.redeem(grant).verdict == pb.VERDICT_ALLOW


def test_a_guarded_check_sees_a_thaw_on_another_pod_at_once(pods):
    first, second = pods(2)
    for _ in range(3):
        freeze = first.freeze()
        assert second.check("restart").reason == pb.REASON_FROZEN
        first.thaw(freeze)
        assert second.check("restart").reason == pb.REASON_UNATTENDED


def test_public_keys_and_results_are_shared(pods):
    first, second = pods(2)
    grant = first.grant()
    first.kill()
    redeemed = second.redeem(grant)
    assert redeemed.verdict == pb.VERDICT_ALLOW
    assert jwt.header(grant)["kid"] in [
        key["kid"] for key in json.loads(second.http("/.well-known/jwks.json")[1])["keys"]
    ]

    def report(pod):
        return status_of(lambda: pod.report(redeemed.decision_id))

    assert [report(second), report(first.start())] == ["OK", "FAILED_PRECONDITION"]


def test_expiry_is_recorded_once(pods):
    fleet = pods(3, policy=policy(approvals={"pending_for": "1s"}))
    raised = [pod.ask(args={"n": n}) for n, pod in enumerate(fleet * 2)]
    for pod in fleet:
        pod.process.until("all expired", lambda pod=pod: len(pod.approvals([pb.APPROVAL_STATE_EXPIRED])) == len(raised))
    flush(*fleet)
    expired = fleet[0].audit(kinds=[pb.EVENT_KIND_APPROVAL_EXPIRED])
    assert sorted(event.approval_id for event in expired) == sorted(raised)


def test_nul_and_huge_integers_survive_the_database(pods):
    first, second = pods(2)
    args, state = {"big": 10**40 + 1, "text": "a\0b"}, bytes(range(256))
    approval_id = first.ask(args=args, resume_state=state, preview={"after": "\0"})
    approval = second.get(approval_id)
    assert (json.loads(approval.args_json), approval.resume_state, approval.preview.after) == (args, state, "\0")
    second.vote(approval_id, message="fine\0")
    resume = {"approval_id": approval_id, "preview": {"after": "\0"}}
    assert second.check(args=args | {"big": 10**40}, **resume).reason == pb.REASON_APPROVAL_MISMATCH
    assert second.check(args=args, **resume).verdict == pb.VERDICT_ALLOW
    [requested] = second.audit(kinds=[pb.EVENT_KIND_APPROVAL_REQUESTED])
    assert json.loads(requested.args_json) == args


def test_a_closed_approvals_secret_leaves_the_database(database, postgres, pods):
    def is_in_a_dump():
        dump = postgres.client_tool("pg_dump", database.name).stdout
        return "canary" in dump or b"canary".hex() in dump

    first, second = pods(2)
    args = {"password": "canary-password"}
    approval_id = first.approved(args=args)
    assert is_in_a_dump()
    assert second.check(args=args, approval_id=approval_id).verdict == pb.VERDICT_ALLOW
    flush(first, second)
    assert not is_in_a_dump()
    assert "canary" not in str(first.get(approval_id))


def test_an_executors_stricter_policy_has_the_last_word(database, new_pod):
    strict = {"version": 1, "rules": [{"name": "web-only", "unless": 'args.namespace == "web"', "effect": "deny"}]}
    agent, executor = new_pod().start(), new_pod(policy=json.dumps(strict)).start()
    stranger = new_pod(database.url(), "--agent=another").start()
    billing, web = {"namespace": "billing"}, {"namespace": "web"}
    refused = executor.redeem(agent.grant(args=billing), args=billing)
    assert (refused.verdict, refused.reason) == (pb.VERDICT_DENY, pb.REASON_RULE_DENIED)
    grant = agent.grant(args=web)
    assert stranger.redeem(grant, args=web).reason == pb.REASON_GRANT_MISMATCH
    assert executor.redeem(grant, args=web).verdict == pb.VERDICT_ALLOW


def test_a_stricter_default_isolation_level_refuses_nothing(database, pods):
    database.sql(f"alter database {database.name} set default_transaction_isolation = 'repeatable read'")
    with ThreadPoolExecutor(2) as pool:
        reasons = pool.map(lambda pod: {pod.check("restart").reason for _ in range(40)}, pods(2))
    assert list(reasons) == [{pb.REASON_UNATTENDED}] * 2
