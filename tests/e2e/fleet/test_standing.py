"""Standing approvals, named approvers and reminders, across the pods and agents of a fleet."""

import shutil

import pytest

from fleet.moves import at_once, flush
from support.pod import REMEMBER, policy
from support.process import eventually
from support.rpc import pb, status_of
from support.sidecar import BOB, CAROL

POLICY = policy(REMEMBER)
WEB = {"namespace": "web"}
COVERED, HELD = pb.REASON_STANDING_APPROVAL, pb.REASON_AWAITING_APPROVAL


def scale(pod, replicas, **fields):
    return pod.check(args=WEB | {"replicas": replicas}, **fields)


def ends(pod):
    return [(event.approval_id, event.message) for event in pod.audit(kinds=[pb.EVENT_KIND_STANDING_APPROVAL_ENDED])]


def test_it_is_given_on_one_pod_used_on_another_and_revoked_on_a_third(pods):
    first, second, third = pods(3, policy=POLICY)
    approval_id = first.standing(args=WEB)
    allowed = [scale(second, replicas) for replicas in range(2)]
    assert [(one.reason, one.standing_approval_ids) for one in allowed] == [(COVERED, [approval_id])] * 2
    assert first.redeem(allowed[0].grant, args=WEB | {"replicas": 0}).reason == COVERED
    assert second.check(args={"namespace": "billing"}).reason == HELD
    assert scale(second, 2, subject=BOB).reason == scale(second, 2, conversation="another").reason == HELD
    assert third.standing_uses() == {approval_id: 2}

    assert third.revoke(approval_id) == [approval_id]
    assert scale(second, 2).reason == HELD
    assert first.redeem(allowed[1].grant, args=WEB | {"replicas": 1}).reason == pb.REASON_GRANT_REVOKED
    assert first.revoke(approval_id) == []
    assert ends(second) == [(approval_id, "It was revoked.")]


def test_pods_that_race_for_the_last_uses_get_no_more_than_there_are(pods):
    fleet = pods(3, policy=POLICY)
    for calls in [1, 2, 5]:
        approval_id = fleet[0].standing(args=WEB | {"calls": calls}, calls=calls)
        answers = at_once(lambda n, calls=calls: scale(fleet[n % 3], 100 * calls + n), range(12))
        assert sorted(answer.reason for answer in answers) == [HELD] * (12 - calls) + [COVERED] * calls
        audited = fleet[1].audit(approval_id=approval_id, kinds=[pb.EVENT_KIND_CHECKED])
        assert {event.decision_id for event in audited if event.reason == COVERED} == {
            answer.decision_id for answer in answers if answer.grant
        }


def test_its_count_and_its_end_survive_a_restart_and_a_lost_store_folder(pods):
    [pod] = pods(1, policy=POLICY)
    revoked = pod.standing(args={"namespace": "billing"})
    pod.revoke(revoked)
    approval_id = pod.standing(args=WEB, calls=3)
    assert scale(pod, 0).reason == COVERED
    pod.kill()
    assert scale(pod.start(), 1).reason == COVERED
    pod.kill()
    shutil.rmtree(pod.folder / "state/store")
    assert pod.start().standing_uses() == {approval_id: 2}
    assert [scale(pod, replicas).reason for replicas in [2, 3]] == [COVERED, HELD]
    assert pod.check(args={"namespace": "billing", "replicas": 1}).reason == HELD


def test_it_covers_no_other_agents_call_and_outlasts_their_policy(new_pod):
    ops, toys = (new_pod(None, f"--agent={name}", policy=POLICY).start() for name in ["ops", "toys"])
    approval_id = ops.standing(args=WEB)
    assert scale(toys, 1).reason == HELD
    toys.set_policy(policy())
    assert scale(toys, 2).reason == HELD
    assert scale(ops, 1).standing_approval_ids == [approval_id]


def test_a_frontend_on_another_agents_sidecar_goes_by_that_agents_policy_and_cannot_change_a_call(new_pod):
    named = {
        "name": "dba",
        "tools": ["edit"],
        "effect": "require_approval",
        "quorum": {"others": 1, "from": ["group:dba"]},
    }
    ops = new_pod(None, "--agent=ops", policy=policy(REMEMBER, named, groups={"dba": [BOB]})).start()
    frontend = new_pod(None, "--agent=toys", policy=policy(groups={"dba": [CAROL]})).start()

    held = ops.approved("edit")
    assert [approval.may_answer for approval in eventually("its replica", frontend.approvals)] == [[BOB]]
    assert frontend.vote(held, CAROL).reason == pb.REASON_NOT_NAMED
    assert frontend.vote(held, BOB).outcome == pb.OUTCOME_RECORDED
    assert ops.check("edit").verdict == pb.VERDICT_ALLOW

    approval_id = ops.ask(args=WEB)
    assert status_of(lambda: frontend.change(approval_id, {"replicas": 3})) == "FAILED_PRECONDITION"
    assert frontend.let_stand(approval_id, seconds=7200).reason == pb.REASON_NOT_OFFERED
    assert frontend.let_stand(approval_id).outcome == pb.OUTCOME_RECORDED
    assert scale(ops, 1).reason == COVERED
    assert status_of(lambda: frontend.revoke(approval_id, "mallory@example.com")) == "NOT_FOUND"
    assert frontend.revoke(approval_id) == [approval_id]
    assert scale(ops, 2).reason == HELD


def test_an_executors_sidecar_ends_none_and_redeems_their_grants_until_a_revocation(pods, new_pod):
    [agent] = pods(1, policy=POLICY)
    approval_id = agent.standing(args=WEB)
    grants = [scale(agent, replicas).grant for replicas in range(2)]
    executor = new_pod(policy='{"version": 1, "roles": {"default": "none"}}').start()
    assert executor.redeem(grants[0], args=WEB | {"replicas": 0}).verdict == pb.VERDICT_ALLOW
    assert scale(agent, 2).reason == COVERED
    agent.revoke(approval_id)
    assert executor.redeem(grants[1], args=WEB | {"replicas": 1}).reason == pb.REASON_GRANT_REVOKED


@pytest.mark.parametrize("has_executor_token", [False, True])
def test_a_pod_that_loads_a_changed_rule_ends_them_for_good(pods, new_pod, has_executor_token):
    [old] = pods(1, policy=POLICY)
    approval_id = old.standing(args=WEB)
    new = new_pod(policy=POLICY)
    if not has_executor_token:
        (new.folder / "tokens/executor.token").unlink()
    new.start().set_policy(policy(REMEMBER | {"tools": ["scale", "edit"]}))
    if has_executor_token:
        # Until it has checked a call, it could be an executor's sidecar.
        assert scale(new, 1).reason == HELD
    eventually("the end", lambda: not old.standing_uses())
    new.set_policy(POLICY)
    assert scale(old, 2).reason == scale(new, 3).reason == HELD
    assert ends(old) == [(approval_id, "Its rule has changed.")]


def test_reminders_and_the_time_to_step_in_come_once_for_the_whole_fleet(pods):
    quorum = {"instead": [BOB], "after": "1500ms"}
    rule = {"name": "on-call", "tools": ["scale"], "effect": "require_approval", "quorum": quorum, "remind_every": "1s"}
    fleet = pods(3, policy=policy(rule))
    approval_id = fleet[0].ask()
    next(one for one in fleet[1].watch(approval_id) if one.may_step_in and one.reminders >= 2)
    [approval] = fleet[2].vote(approval_id, BOB).approvals
    assert approval.state == pb.APPROVAL_STATE_APPROVED
    flush(*fleet)
    notices = fleet[0].audit(kinds=[pb.EVENT_KIND_APPROVAL_REMINDED])
    reminders = [event.time.ToMilliseconds() for event in notices if "still waiting" in event.message]
    assert len(notices) - len(reminders) == 1
    # A reminder that falls due with the time to step in shares its event.
    assert approval.reminders - len(reminders) in (0, 1)
    waited = approval.votes[0].time.ToMilliseconds() - approval.create_time.ToMilliseconds()
    assert approval.reminders <= waited // 1000


def test_nothing_is_covered_while_the_database_is_away(database, proxy, new_pod):
    pod, other = new_pod(database.url(proxy), policy=POLICY).start(), new_pod(policy=POLICY).start()
    approval_id = pod.standing(args=WEB)
    proxy.mode = "down"
    assert scale(pod, 1).reason == pb.REASON_STORE_UNAVAILABLE
    assert status_of(lambda: pod.revoke(approval_id)) == status_of(pod.standing_uses) == "UNAVAILABLE"
    assert other.standing_uses() == {approval_id: 0}
    other.revoke(approval_id)
    proxy.mode = "up"
    assert scale(pod.ready(), 1).reason == HELD


@pytest.mark.parametrize(("when", "retry"), [("before", COVERED), ("after", HELD)])
def test_a_use_whose_answer_is_lost_counts_if_it_was_committed(database, proxy, new_pod, when, retry):
    pod = new_pod(database.url(proxy), policy=POLICY).start()
    pod.standing(args=WEB, calls=1)
    flush(pod)
    proxy.cut_next_commit(when)
    assert scale(pod, 1).reason == pb.REASON_STORE_UNAVAILABLE
    assert scale(pod.ready(), 1).reason == retry
