"""Two agents in one database. Alice and Bob are admins of `ops`, Mallory of `toys`, and Carol of both."""

import json
import secrets
import shutil
from types import SimpleNamespace

import pytest

from fleet.moves import catch_up, flush
from support.pod import policy
from support.process import eventually
from support.rpc import pb, status_of
from support.sidecar import ALICE, BOB, CAROL

MALLORY = "mallory@example.com"
SECRET = {"pin": "canary-pin"}


def admins(*people):
    """Only `ops` knows that a `pin` is a secret."""
    return policy(roles={"default": "none", "admin": people}, audit={"redact": ["pin"] if ALICE in people else []})


def person(subject):
    return f"person.{subject}"


@pytest.fixture
def agents(database, proxy, new_pod):
    def start(name, url, *people):
        pod = new_pod(url, f"--agent={name}", policy=admins(*people))
        for subject in [BOB, CAROL, MALLORY]:
            pod.set_token(person(subject))
        return pod.start()

    ops = start("ops", database.url(), ALICE, BOB, CAROL)
    return SimpleNamespace(ops=ops, toys=start("toys", database.url(proxy), MALLORY, CAROL))


def listed(pod, credential):
    return [approval.id for approval in pod.call("ListApprovals", credential).approvals]


def on_disk(pod):
    return b"".join(path.read_bytes() for path in (pod.folder / "state").rglob("*") if path.is_file())


def test_only_an_approvals_own_agent_says_who_sees_and_answers_it(agents):
    ops, toys = agents.ops, agents.toys
    approval_id = ops.ask("drop", SECRET)
    ops.vote(approval_id)
    assert status_of(lambda: toys.call("GetApproval", person(MALLORY), approval_id=approval_id)) == "NOT_FOUND"
    assert listed(toys, person(MALLORY)) == []
    for choice in [pb.CHOICE_APPROVE, pb.CHOICE_REJECT]:
        refused = toys.vote(approval_id, MALLORY, choice)
        assert (refused.reason, list(refused.approvals)) == (pb.REASON_ROLE_TOO_LOW, [])
        assert "drop" not in refused.message
        decisions = {"items": [{"approval_id": approval_id, "choice": choice}]}
        assert toys.call("RecordApproval", person(MALLORY), decisions=decisions).reason == pb.REASON_APPROVAL_NOT_FOUND
    stop = toys.call("RecordApproval", "approver", subject=MALLORY, reject_all={"conversation": "thread"})
    assert stop.reason == pb.REASON_NOTHING_PENDING
    assert ops.check("drop", SECRET).verdict == pb.VERDICT_APPROVAL_REQUIRED

    assert listed(toys, person(BOB)) == [approval_id]
    assert json.loads(toys.call("GetApproval", person(BOB), approval_id=approval_id).approval.args_json) == SECRET
    assert toys.vote(approval_id, BOB).outcome == pb.OUTCOME_RECORDED
    assert ops.check("drop", SECRET).verdict == pb.VERDICT_ALLOW


def test_a_watch_follows_the_other_agents_roles(agents):
    ops, toys = agents.ops, agents.toys
    ops.ask("drop", {"n": 0})
    own = toys.ask(subject=MALLORY)
    watch = (change.approval for change in toys.call("WatchApprovals", person(MALLORY)))
    assert next(watch).id == own
    ops.set_policy(admins(ALICE, MALLORY))
    later = ops.ask("drop", {"n": 1})
    shown = next(watch)
    assert (shown.id, shown.args_json) == (later, '{"n":1}')


def test_a_person_reads_the_audit_of_their_own_agents_alone(agents):
    ops, toys = agents.ops, agents.toys
    ops.ask()
    toys.ask(subject=MALLORY)
    ops.freeze(tool="get", note="of all")
    toys.freeze(agent="ops", note="of ops")
    flush(ops, toys)

    def read_by(subject, **fields):
        return [item.event for item in toys.call("StreamAudit", person(subject), **fields)]

    raised = {"kinds": [pb.EVENT_KIND_APPROVAL_REQUESTED]}
    assert [event.agent for event in read_by(MALLORY, **raised)] == ["toys"]
    assert [event.agent for event in read_by(CAROL, **raised)] == ["ops", "toys"]
    assert [event.message for event in read_by(MALLORY, last=5, kinds=[pb.EVENT_KIND_FREEZE_CREATED])] == ["of all"]
    assert [freeze.note for freeze in toys.call("ListFreezes", person(MALLORY)).freezes] == ["of all"]


def test_who_may_lift_a_freeze(agents):
    ops, toys = agents.ops, agents.toys

    def thaw(subject, freeze_id):
        return status_of(lambda: toys.call("DeleteFreeze", person(subject), freeze_id=freeze_id))

    for freeze_id in [ops.freeze(agent="ops"), ops.freeze()]:
        assert [thaw(MALLORY, freeze_id), thaw(CAROL, freeze_id)] == ["PERMISSION_DENIED", "OK"]
    assert [event.actor for event in toys.audit(kinds=[pb.EVENT_KIND_ACCESS_REFUSED])] == [MALLORY] * 2
    assert thaw(MALLORY, ops.freeze(agent="toys")) == "OK"

    whole_fleet = toys.call("CreateFreeze", person(MALLORY), freeze={"note": "incident"}).freeze.id
    assert ops.check("restart").reason == pb.REASON_FROZEN
    assert status_of(lambda: ops.call("DeleteFreeze", person(BOB), freeze_id=whole_fleet)) == "PERMISSION_DENIED"
    assert thaw(MALLORY, whole_fleet) == "OK"


def test_a_pod_keeps_no_other_agents_arguments_and_still_removes_their_secrets(agents, database, postgres):
    ops, toys = agents.ops, agents.toys
    args = SECRET | {"text": secrets.token_hex(16)}
    approval_id = ops.ask("drop", args)
    assert toys.vote(approval_id, CAROL).outcome == pb.OUTCOME_RECORDED
    ops.drain()
    rejected = toys.vote(approval_id, BOB, pb.CHOICE_REJECT, "not canary-pin").approvals[0]
    assert (rejected.abridged, rejected.votes[-1].message) == (True, "not [REDACTED]")
    assert args["text"] in rejected.args_json
    toys.drain()
    assert args["text"].encode() in on_disk(ops)
    assert args["text"].encode() not in on_disk(toys)
    assert b"canary".hex() not in postgres.client_tool("pg_dump", database.name).stdout


def test_in_an_outage_another_agents_approvals_are_abridged(agents, proxy):
    ops, toys = agents.ops, agents.toys
    ops.ask(args={"n": 1})
    toys.ask(args={"n": 2}, subject=MALLORY)
    catch_up(toys)
    assert [approval.args_json for approval in toys.approvals()] == ['{"n":1}', '{"n":2}']
    proxy.mode = "down"
    eventually("the outage", lambda: not toys.status().store_reachable)
    assert [(one.abridged, one.args_json) for one in toys.approvals()] == [(True, ""), (False, '{"n":2}')]


def test_a_pod_that_takes_another_name_swaps_its_payloads(agents):
    ops, toys = agents.ops, agents.toys
    approval_id, text = ops.ask(args={"n": 1}), secrets.token_hex(16)
    toys.ask(args={"text": text}, subject=MALLORY)
    toys.drain()
    toys.argv[-1] = "--agent=ops"
    assert toys.start().get(approval_id).args_json == '{"n":1}'
    assert text.encode() not in on_disk(toys)


def test_an_executor_that_lists_nobody_goes_by_the_agents_roles(agents, database, new_pod):
    ops = agents.ops
    grants = []
    for n in range(2):
        approval_id = ops.approved("drop", {"n": n})
        ops.vote(approval_id, BOB)
        grants.append(ops.check("drop", {"n": n}).grant)
    executor = new_pod(database.url(), "--agent=ops", policy='{"version": 1, "roles": {"default": "none"}}').start()
    assert executor.redeem(grants[0], "drop", {"n": 0}).verdict == pb.VERDICT_ALLOW
    ops.set_policy(admins(ALICE))
    ops.get(approval_id)
    assert executor.redeem(grants[1], "drop", {"n": 1}).reason == pb.REASON_ROLE_TOO_LOW


def test_a_session_ends_when_its_agents_pods_are_replaced_with_a_new_token(agents):
    ops, toys = agents.ops, agents.toys
    ours, theirs = ops.open_session(), toys.open_session()
    ops.drain()
    shutil.rmtree(ops.folder / "state")
    assert ops.start().takes(ours)
    ops.drain()
    shutil.rmtree(ops.folder / "state")
    assert not ops.set_token("admin").start().takes(ours)
    eventually("the other pod to hear", lambda: not toys.takes(ours))
    assert toys.takes(theirs)


def test_the_newest_policy_outlasts_an_old_pod_in_a_rollout(agents, database, new_pod):
    old, toys = agents.ops, agents.toys
    new = new_pod(database.url(), "--agent=ops", policy=admins(ALICE, CAROL))
    (new.folder / "tokens/executor.token").unlink()
    new.start()
    approval_id = old.ask("drop")
    old.drain()
    new.get(approval_id)
    new.get(approval_id)
    assert status_of(lambda: toys.call("GetApproval", person(BOB), approval_id=approval_id)) == "NOT_FOUND"


def test_a_restart_with_nobody_in_the_roles_takes_them_all_away(agents):
    ops, toys = agents.ops, agents.toys
    approval_id = ops.ask("drop")
    ops.drain()
    (ops.folder / "policy.yaml").write_text(policy(roles={"default": "none"}))
    ops.start().get(approval_id)
    assert status_of(lambda: toys.call("GetApproval", person(BOB), approval_id=approval_id)) == "NOT_FOUND"


def test_another_agents_secret_that_cannot_be_fetched_stops_no_call(agents, database):
    ops, toys = agents.ops, agents.toys
    ops.set_policy(policy(approvals={"pending_for": "2s"}, audit={"redact": ["pin"]}))
    database.sql("drop function sayso.payloads")
    ops.ask(args=SECRET)
    ops.kill()
    eventually("the failed fetch", lambda: "still holds its secret" in toys.process.output())
    assert toys.check("restart", subject=MALLORY).verdict == pb.VERDICT_ALLOW
