"""Each fixture opens whole, goes on working, and still verifies."""

import json
import shutil
import time

import pytest

from formats import second_story
from formats.stored import assert_verifies, facts_of, restore_database, restore_state
from formats.story import ARGS, FIXTURES, POLICY, assert_remembered, tell
from support.faketime import FakeClock
from support.pod import Pod
from support.postgres import Cluster
from support.rpc import pb
from support.sidecar import ALICE, BOB

EVERY_FIXTURE = sorted(path.name for path in FIXTURES.iterdir())


@pytest.fixture(params=["state", "database"])
def kind(request):
    return request.param


@pytest.fixture
def database(kind, postgres):
    return postgres.new_database() if kind == "database" else None


@pytest.fixture
def pod(database, tmp_path):
    with Pod(tmp_path, database.url() if database else "", policy_text=POLICY) as made:
        yield made


@pytest.fixture
def restore(kind, pod, database):
    """Starts the pod on a fixture, and returns its facts."""

    def restored(name):
        if database:
            restore_database(name, database)
        else:
            restore_state(name, pod)
        pod.start()
        return facts_of(name, kind)

    return restored


def segment_formats(pod):
    segments = sorted((pod.folder / "state/audit").glob("*.jsonl"))
    return [json.loads(path.read_text().partition("\n")[0])["format"] for path in segments]


@pytest.mark.parametrize("name", EVERY_FIXTURE)
def test_a_fixture(pod, restore, name):
    facts = restore(name)
    assert_remembered(pod, facts)
    assert_verifies(pod, facts)


@pytest.mark.parametrize(
    ("seconds", "check"),
    [
        (120, lambda pod, facts: second_story.assert_remembered_minutes_later(pod, facts["format_2"])),
        (20 * 365 * 86400, assert_remembered),
        (-365 * 86400, assert_remembered),
    ],
    ids=["two minutes", "twenty years", "minus a year"],
)
def test_format_2_this_long_after_it_was_recorded(kind, tmp_path, seconds, check):
    facts = facts_of("2", kind)
    with FakeClock() as clock, Cluster() as cluster, Pod(tmp_path, "", policy_text=POLICY) as pod:
        clock.set(facts["time"] + seconds - int(time.time()))
        pod.variables = cluster.variables = clock.variables
        if kind == "database":
            restore_database("2", database := cluster.create().new_database())
            pod.url = database.url()
        else:
            restore_state("2", pod)
        check(pod.start(), facts)


def test_what_the_next_fixture_would_hold(pod):
    facts = tell(pod.start())
    assert_remembered(pod.start(), facts)
    assert_verifies(pod, facts)


def test_a_format_1_journal_goes_on_in_one_new_segment_and_can_rebuild_the_store(pod, restore):
    facts = restore("1")
    standing = pod.standing("edit", {"file": "new"})
    pod.drain()
    shutil.rmtree(pod.folder / "state/store")
    pod.start()
    # The database's fixture has no journal of a pod.
    assert segment_formats(pod) == ([2] if pod.url else [1, 2])
    assert pod.freezes() == {facts["freeze"]}
    assert pod.check("restart").reason == pb.REASON_RATE_LIMITED
    # A lone sidecar cannot tell a lost store from a restore, so what stood ends.
    assert pod.check("edit", {"file": "new", "n": 1}).standing_approval_ids == ([standing] if pod.url else [])
    assert_verifies(pod, facts)


def test_a_call_that_format_1_left_pending_can_be_changed(pod, restore):
    facts = restore("1")
    recorded = pod.change(facts["half_approved"], {"name": "tea"}, ALICE)
    assert recorded.outcome == pb.OUTCOME_RECORDED, recorded
    changed = recorded.approvals[0]
    # The vote that the old call had does not carry over.
    assert (changed.state, [vote.subject for vote in changed.votes]) == (pb.APPROVAL_STATE_PENDING, [ALICE])
    pod.vote(changed.id, BOB)
    assert pod.check("drop", ARGS, preview={"before": "a", "after": "b"}).reason == pb.REASON_APPROVAL_CHANGED
    allowed = pod.check("drop", ARGS | {"name": "tea"}, preview={"before": "a", "after": "c"})
    assert (allowed.verdict, allowed.approval.id) == (pb.VERDICT_ALLOW, changed.id)
    assert_verifies(pod, facts)
