"""One transaction stays open while later ones commit or queue. No follower or cursor may miss it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from fleet.moves import assert_unbroken, checked, flush, read_until
from support.process import eventually
from support.rpc import pb

MARK = "held-back"


@contextmanager
def holding(database, moment):
    """Stalls any transaction whose bundle has the mark, just after its `insert` or `update` of that bundle."""
    with database.connect() as holder:
        holder.execute(f"""
            select pg_advisory_lock(1);
            create function hold() returns trigger language plpgsql set lock_timeout = 0
            as 'begin perform pg_advisory_xact_lock(1); return null; end';
            create trigger hold after {moment} on sayso.bundles for each row
            when (position('{MARK}' in new.lines) > 0) execute function hold()
        """)
        yield lambda: eventually("the stall", lambda: database.sidecar_connections("wait_event = 'advisory'"))


def until_allowed(pod):
    """A sidecar gives up on a stalled database, which a loaded machine may give it time to do."""
    return eventually("an ALLOW", lambda: (answer := pod.check("restart")).verdict == pb.VERDICT_ALLOW and answer)


def assert_nobody_missed(follower, stream, cursor, decision_ids):
    items = read_until(stream, decision_ids)
    assert_unbroken([item.event for item in items])
    rest = items[[item.cursor for item in items].index(cursor) + 1 :]
    assert list(follower.stream(after_cursor=cursor))[: len(rest)] == rest
    return [item.event for item in rest]


def test_a_held_commit_is_not_overtaken(database, pods):
    slow, quick, follower = fleet = pods(3)
    flush(*fleet)
    stream = follower.stream(follow=True)
    with ThreadPoolExecutor(2) as pool:
        with holding(database, "insert") as stalled:
            pool.submit(slow.check, args={"mark": MARK})
            stalled()
            later = pool.submit(until_allowed, quick)
            eventually("a queue", lambda: database.sidecar_connections("wait_event in ('transactionid', 'tuple')"))
            *seen, last = follower.stream()
            assert MARK not in str([*seen, last])
            assert (follower.approvals(), later.done()) == ([], False)
        events = assert_nobody_missed(follower, stream, last.cursor, [later.result().decision_id])
    [requested] = [event for event in events if event.kind == pb.EVENT_KIND_APPROVAL_REQUESTED]
    for pod in fleet:
        eventually(
            "the replica", lambda pod=pod: [approval.id for approval in pod.approvals()] == [requested.approval_id]
        )


@pytest.mark.parametrize("moment", ["insert", "update"], ids=["before_it_has_a_place", "once_it_has_a_place"])
def test_a_held_shipment_is_not_missed(database, pods, moment):
    slow, quick, follower = fleet = pods(3)
    flush(*fleet)
    stream = follower.stream(follow=True)
    with ThreadPoolExecutor(1) as pool:
        with holding(database, moment) as stalled:
            held = slow.read({"mark": MARK}).decision_id
            stalled()
            later = pool.submit(until_allowed, quick)
            if moment == "insert":
                later.result()
            else:
                eventually("a queue", lambda: database.sidecar_connections("wait_event in ('transactionid', 'tuple')"))
            items = list(follower.stream())
            seen = checked(item.event for item in items)
            assert seen == ([later.result().decision_id] if moment == "insert" else [])
        events = assert_nobody_missed(follower, stream, items[-1].cursor, [held, later.result().decision_id])
    assert checked(events).count(held) == 1
