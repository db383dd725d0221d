"""A lone sidecar that is given `--store` takes its live state into the fleet, once."""

import shutil
from types import SimpleNamespace

import pytest

from fleet.moves import assert_handshake, assert_unbroken, catch_up, checked, flush
from support.pod import REMEMBER, policy, verify
from support.process import eventually
from support.rpc import pb
from support.sidecar import ALICE, BOB

LIMIT = {"name": "twice", "tools": ["restart"], "effect": "limit", "limit": {"calls": 2, "per": "1h"}}
POLICY = policy(REMEMBER, LIMIT)
SECRET = {"password": "canary-password"}


def covered(pod, number):
    return pod.check(args={"namespace": "web", "n": number}).reason == pb.REASON_STANDING_APPROVAL


@pytest.fixture
def lone(new_pod, tmp_path):
    """A stopped sidecar with a little of everything. `earlier` is its store from before its last few commits."""
    pod = new_pod("", policy=POLICY).start()
    spent, approved, half_approved = pod.approved("edit"), pod.approved("edit", SECRET), pod.approved("drop")
    # These fill more than one part.
    large = [pod.ask("edit", {"large": n}, resume_state=bytes([n]) * 900_000) for n in range(4)]
    pod.standing(args={"namespace": "web"}, calls=2)
    pod.drain()
    shutil.copytree(pod.folder / "state/store", tmp_path / "earlier")

    assert pod.start().check("edit", approval_id=spent).grant
    assert covered(pod, 0)
    assert pod.check("restart").grant
    freeze, read = pod.freeze(requester=BOB), pod.read()
    pod.drain()
    ids = {"spent": spent, "approved": approved, "half_approved": half_approved, "large": large, "freeze": freeze}
    return SimpleNamespace(pod=pod, read=read, earlier=tmp_path / "earlier", **ids)


def use_it_all_up(lone, other):
    """Each is used on another pod, and is then gone on both."""
    catch_up(other)
    assert other.freezes() == lone.pod.freezes() == {lone.freeze}
    assert [other.get(approval_id).resume_state for approval_id in lone.large] == [
        bytes([n]) * 900_000 for n in range(4)
    ]
    assert [vote.subject for vote in other.get(lone.half_approved).votes] == [ALICE]
    assert other.check("edit", SECRET).reason == pb.REASON_APPROVED
    assert covered(other, 1)
    assert other.check("restart").grant
    for pod in lone.pod, other:
        assert_used_up(lone, pod)


def assert_used_up(lone, pod):
    assert pod.check("edit", approval_id=lone.spent).reason == pb.REASON_APPROVAL_NOT_FOUND
    assert pod.check("edit", SECRET, approval_id=lone.approved).reason == pb.REASON_APPROVAL_USED
    assert not covered(pod, 2)
    assert pod.check("restart").reason == pb.REASON_RATE_LIMITED


def assert_carried_once(pod):
    flush(pod)
    assert sum("carried over" in event.message for event in pod.audit()) == 2


@pytest.mark.parametrize("cut", ["before", "after"])
def test_it_arrives_whole_from_a_replica_behind_its_journal_and_through_a_cut(lone, database, proxy, new_pod, cut):
    pod, other = lone.pod, new_pod(policy=POLICY).start()
    shutil.rmtree(pod.folder / "state/store")
    shutil.copytree(lone.earlier, pod.folder / "state/store")
    pod.url, was_cut = database.url(proxy), proxy.cut_next_commit(cut)
    pod.start()
    assert was_cut.is_set()
    use_it_all_up(lone, other)
    assert_handshake(pod, other, pod, args={"namespace": "billing"})

    assert_carried_once(pod)
    assert_unbroken(events := other.audit())
    assert lone.read.decision_id in checked(events)
    assert len(other.audit(approval_id=lone.spent, kinds=[pb.EVENT_KIND_APPROVAL_USED])) == 1
    report = verify(database.url(), [pod, other])
    assert report["ok"], report


def test_half_way_there_is_no_way_back_and_a_copy_of_the_folder_revives_nothing(lone, database, new_pod):
    pod, other, copy = lone.pod, new_pod(policy=POLICY).start(), new_pod(policy=POLICY)
    shutil.copytree(pod.folder / "state", copy.folder / "state", ignore=shutil.ignore_patterns("*.sock"))
    database.sql("alter table sayso.pending add constraint half check (chain !~ '-lone$' or sequence = 1)")
    pod.url = database.url()
    pod.launch().listening()
    eventually("the first part", lambda: other.freezes() == {lone.freeze})
    assert not pod.is_ready()
    assert pod.check("edit", SECRET).reason == pod.read().reason == pb.REASON_STORE_UNAVAILABLE
    pod.kill()
    pod.url = ""
    assert "pass --store" in pod.refusal()

    database.sql("alter table sayso.pending drop constraint half")
    pod.url = database.url()
    pod.start()
    use_it_all_up(lone, other)
    other.thaw(lone.freeze)
    pod.drain()
    for late in copy, pod:
        assert_used_up(lone, late.start())
        assert late.freezes() == set()
    assert "not taken again" in copy.process.output()
    assert_carried_once(pod)


def assert_nothing_is_revived(lone, pod):
    assert pod.check("edit", SECRET, approval_id=lone.approved).reason == pb.REASON_APPROVAL_NOT_FOUND
    assert not covered(pod, 2)
    assert pod.freezes() == {lone.freeze}


def test_a_copy_of_the_folder_revives_nothing_after_a_restore(lone, database, new_pod):
    pod, copy = lone.pod, new_pod(policy=POLICY)
    shutil.copytree(pod.folder / "state", copy.folder / "state", ignore=shutil.ignore_patterns("*.sock"))
    pod.url = database.url()
    assert pod.start().check("edit", SECRET).reason == pb.REASON_APPROVED
    pod.drain()
    database.sql("select sayso.after_restore()")
    assert_nothing_is_revived(lone, copy.start())
    assert "not taken again" in copy.process.output()


@pytest.mark.parametrize("has_the_first_part", [True, False])
def test_a_restore_half_way_there_revives_nothing(lone, database, new_pod, has_the_first_part):
    pod, other = lone.pod, new_pod(policy=POLICY).start()
    database.sql("alter table sayso.pending add constraint half check (chain !~ '-lone$' or sequence = 1)")
    pod.url = database.url()
    pod.launch().listening()
    eventually("the first part", lambda: other.freezes() == {lone.freeze})
    assert other.check("edit", SECRET).reason == pb.REASON_APPROVED
    pod.kill()
    other.drain()
    database.sql("alter table sayso.pending drop constraint half")
    database.sql("select sayso.after_restore()")
    if not has_the_first_part:
        for table in "changes", "bundles", "chains":
            database.sql(f"delete from sayso.{table} where chain ~ '-lone$'")
    assert_nothing_is_revived(lone, pod.start())
    assert "carries over no approvals" in pod.process.output()


def test_freezes_and_limits_are_carried_over_from_the_journal_if_the_store_was_lost(lone, database):
    pod = lone.pod
    shutil.rmtree(pod.folder / "state/store")
    pod.url = database.url()
    assert pod.start().freezes() == {lone.freeze}
    assert [pod.check("restart").reason for _ in range(2)] == [pb.REASON_UNATTENDED, pb.REASON_RATE_LIMITED]
