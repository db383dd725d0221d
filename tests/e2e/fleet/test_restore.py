"""A backup holds approvals and grants that have since been spent or revoked."""

from types import SimpleNamespace

import pytest

from fleet.moves import assert_handshake, checked, flush
from support.pod import REMEMBER, policy, verify
from support.process import eventually
from support.rpc import pb, status_of

POLICY = policy(REMEMBER)
COVERED = {"namespace": "web", "replicas": 1}


@pytest.fixture
def restored(database, postgres, proxy, pods):
    """A restored database, which the running sidecars cannot reach until the proxy is `up`."""
    first, second = fleet = pods(2, database.url(proxy), POLICY)
    grant, approval_id, freeze, read = first.grant(), first.approved(), first.freeze(tool="drop"), second.read()
    standing = first.standing(args={"namespace": "web"})
    flush(*fleet)
    dump = f"{database.name}.dump"
    postgres.client_tool("pg_dump", "--format=custom", f"--file={dump}", database.name)

    assert second.check(approval_id=approval_id).verdict == second.redeem(grant).verdict == pb.VERDICT_ALLOW
    second.revoke(standing)
    second.freeze(tool="restart")
    later_read = second.read()
    *_, last = second.stream()

    proxy.mode = "down"
    postgres.sql(f"drop database {database.name} with (force)")
    postgres.client_tool("pg_restore", "--create", "--exit-on-error", "--dbname=postgres", dump)
    for pod in fleet:
        eventually("the outage", lambda pod=pod: not pod.status().store_reachable)
    reads = {read.decision_id, later_read.decision_id}
    return SimpleNamespace(
        fleet=fleet, grant=grant, approval_id=approval_id, freeze=freeze, reads=reads, cursor=last.cursor
    )


def test_a_bare_restore_revives_a_spent_approval_and_grant(restored, proxy):
    proxy.mode = "up"
    pod = restored.fleet[1].ready()
    assert pod.check(approval_id=restored.approval_id).verdict == pb.VERDICT_ALLOW
    assert pod.redeem(restored.grant).verdict == pb.VERDICT_ALLOW
    assert pod.check(args=COVERED).reason == pb.REASON_STANDING_APPROVAL
    assert "the database was restored" in pod.process.output()


def test_after_restore_revives_nothing_and_keeps_freezes_and_the_audit(restored, database, proxy, new_pod):
    database.sql("select sayso.after_restore()")
    proxy.mode = "up"
    fleet = [*(pod.ready() for pod in restored.fleet), new_pod(policy=POLICY).start()]
    for pod in fleet:
        assert pod.check(approval_id=restored.approval_id).reason == pb.REASON_APPROVAL_NOT_FOUND
        assert pod.redeem(restored.grant).reason == pb.REASON_GRANT_INVALID
        assert (pod.approvals(), pod.freezes()) == ([], {restored.freeze})
        assert pod.check("drop").reason == pb.REASON_FROZEN
    assert_handshake(*fleet)
    assert {pod.check(args=COVERED).verdict for pod in fleet} == {pb.VERDICT_APPROVAL_REQUIRED}

    flush(*fleet)
    assert status_of(lambda: fleet[0].audit(after_cursor=restored.cursor)) == "INVALID_ARGUMENT"
    assert restored.reads <= set(checked(fleet[0].audit()))
    report = verify(database.url(), fleet)
    assert report["ok"], report
