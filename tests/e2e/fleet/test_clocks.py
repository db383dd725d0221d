"""Clocks that jump: a lone sidecar's, a fleet's database's, and a pod's."""

import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from fleet.moves import checked, flush
from support.faketime import FakeClock
from support.pod import REMEMBER, Pod, policy
from support.postgres import Cluster
from support.process import eventually
from support.rpc import pb

HOUR, DAY = 3600, 86400
LIMIT = {"name": "once", "tools": ["restart"], "effect": "limit", "limit": {"calls": 1, "per": "30m"}}


@pytest.fixture
def clock():
    with FakeClock() as fake:
        yield fake


@pytest.fixture(params=["lone", "fleet"])
def start(request, clock, tmp_path_factory):
    """Starts sidecars whose authority runs on `clock`: one, or two over a database."""
    with ExitStack() as stack:

        def started(policy_text):
            url = ""
            if request.param == "fleet":
                cluster = stack.enter_context(Cluster())
                cluster.variables = clock.variables
                url = cluster.create().new_database().url()
            fleet = []
            for _ in range(2 if url else 1):
                pod = stack.enter_context(Pod(tmp_path_factory.mktemp("pod"), url, policy_text=policy_text))
                pod.variables = {} if url else clock.variables
                fleet.append(pod.start())
            return fleet

        yield started


def jump(clock, seconds_ahead, fleet):
    """Returns once each sidecar has had time to act on the new time, and to delete by it."""
    clock.set(seconds_ahead)
    time.sleep(1.5)
    for pod in fleet:
        pod.ready()


def freeze_for(pod, seconds, **fields):
    return pod.call("CreateFreeze", "admin", freeze={"note": "incident"} | fields, ttl={"seconds": seconds}).freeze.id


def test_a_step_forward_and_back_ends_no_freeze_and_empties_no_limit(clock, start):
    fleet = start(policy(LIMIT))
    freeze = freeze_for(fleet[0], 1800, tool="get", from_level=pb.LEVEL_READ)
    assert fleet[0].check("restart").verdict == pb.VERDICT_ALLOW
    for seconds_ahead in [HOUR, 0]:
        jump(clock, seconds_ahead, fleet)
        for restarted in [False, True]:
            if restarted:
                fleet[-1].drain()
                fleet[-1].start()
            assert fleet[-1].freezes() == {freeze}
            assert fleet[-1].read().reason == pb.REASON_FROZEN
            assert fleet[-1].check("restart").reason == pb.REASON_RATE_LIMITED


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
def test_a_step_back_revives_nothing_and_lengthens_no_approval(clock, start, stopped):
    fleet = start(policy(approvals={"grant_for": "1s", "pending_for": "10m"}))
    grant, pending = fleet[0].grant(), fleet[0].ask("drop")
    time.sleep(2)
    if stopped:
        for pod in fleet:
            pod.drain()
        clock.set(-HOUR)
        for pod in fleet:
            pod.start()
    jump(clock, -HOUR, fleet)
    for pod in fleet:
        assert pod.redeem(grant).reason == pb.REASON_GRANT_EXPIRED
        left = pod.get(pending).expire_time.ToDatetime(UTC) - datetime.now(UTC)
        assert 400 < left.total_seconds() + HOUR < 600
    assert fleet[0].vote(pending).outcome == pb.OUTCOME_RECORDED


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
def test_a_step_back_gives_a_standing_approval_no_more_time(clock, start, stopped):
    fleet = start(policy(REMEMBER))
    long = fleet[0].standing(args={"namespace": "web"}, seconds=600)
    fleet[0].standing(args={"namespace": "billing"}, seconds=1)
    if stopped:
        for pod in fleet:
            pod.drain()
    clock.set(-HOUR)
    if stopped:
        for pod in fleet:
            pod.start()
    jump(clock, -HOUR, fleet)
    for pod in fleet:
        assert pod.check(args={"namespace": "billing", "n": 1}).verdict != pb.VERDICT_ALLOW
        assert pod.check(args={"namespace": "web", "n": 1}).standing_approval_ids == [long]
        assert list(pod.standing_uses()) == [long]


def test_what_expired_in_a_step_forward_stays_expired(clock, start):
    fleet = start(policy())
    grant, session = fleet[0].grant(), fleet[0].open_session()
    for seconds_ahead in [9 * HOUR, 0]:
        jump(clock, seconds_ahead, fleet)
        assert fleet[-1].redeem(grant).reason == pb.REASON_GRANT_EXPIRED
        assert not fleet[-1].takes(session)
    assert fleet[-1].takes(fleet[0].open_session())
    assert fleet[-1].redeem(fleet[0].grant()).verdict == pb.VERDICT_ALLOW


def test_a_moment_far_ahead_trims_no_audit_and_forgets_no_approval(clock, start):
    # Retention runs every eighth of `keep_for`.
    fleet = start(policy(audit={"keep_for": "24s"}))
    approval_id = fleet[0].approved()
    answered = [fleet[0].check().decision_id, fleet[-1].read().decision_id]
    flush(*fleet)
    jump(clock, 100 * DAY, fleet)
    time.sleep(4)
    jump(clock, 0, fleet)
    assert set(answered) <= set(checked(fleet[0].audit()))
    assert fleet[-1].get(approval_id).state == pb.APPROVAL_STATE_USED


def test_a_pod_whose_clock_is_ahead_heeds_a_timed_freeze_of_reads(clock, database, proxy, new_pod):
    clock.set(2 * HOUR)
    ahead = new_pod(database.url(proxy))
    ahead.variables = clock.variables
    ahead.start()
    freeze = freeze_for(new_pod().start(), 1800, from_level=pb.LEVEL_READ)
    ahead.check("restart")
    assert (ahead.read().reason, ahead.freezes()) == (pb.REASON_FROZEN, {freeze})
    ahead.drain()
    proxy.mode = "down"
    assert ahead.launch().listening().read().reason == pb.REASON_FROZEN


def test_a_pod_whose_clock_is_far_behind_keeps_its_audit(clock, database, new_pod):
    clock.set(-100 * DAY)
    behind = new_pod()
    behind.variables = clock.variables
    read = behind.start().read()
    eventually("the shipment", lambda: read.decision_id in checked(behind.audit()))
    database.tidy()
    assert read.decision_id in checked(behind.audit())


@pytest.mark.parametrize("start", ["fleet"], indirect=True)
def test_a_pod_that_starts_after_a_step_forward_doubts_it_too(clock, start, tmp_path):
    fleet = start(policy(LIMIT))
    freeze_for(fleet[0], 1800, tool="get", from_level=pb.LEVEL_READ)
    assert fleet[0].check("restart").verdict == pb.VERDICT_ALLOW
    jump(clock, HOUR, fleet)
    with Pod(tmp_path, fleet[0].url, policy_text=policy(LIMIT)) as late:
        assert late.start().read().reason == pb.REASON_FROZEN
        assert late.check("restart").reason == pb.REASON_RATE_LIMITED


@pytest.mark.parametrize("start", ["lone"], indirect=True)
def test_a_step_back_moves_more_approvals_than_fit_one_commit(clock, start):
    [pod] = start(policy())
    for n in range(140):
        pod.ask(args={"n": n})
    before = [approval.expire_time.seconds for approval in pod.approvals()]
    jump(clock, -DAY, [pod])
    pod.check("restart")
    after = [approval.expire_time.seconds for approval in pod.approvals()]
    assert all(abs(old - new - DAY) <= 2 for old, new in zip(before, after, strict=True))
