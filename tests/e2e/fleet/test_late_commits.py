"""One transaction stays open while later ones commit or queue. No follower or cursor may miss it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from fleet.moves import assert_unbroken, checked, flush, read_until
from support.process import eventually
from support.rpc import pb

MARK = "held-back"


@contextmanager
def holding(database, table):
    """Stalls any transaction that puts a bundle with the mark in that table."""
    with database.connect() as holder:
        # Under another name it is not ended as abandoned, however long a loaded machine takes.
        holder.execute(f"""
            select pg_advisory_lock(1);
            create function hold() returns trigger language plpgsql set lock_timeout = 0 set application_name = held
            as 'begin perform pg_advisory_xact_lock(1); return null; end';
            create trigger hold after insert on sayso.{table} for each row
            when (position('{MARK}' in new.lines) > 0) execute function hold()
        """)
        stalled = "select count(*) from pg_stat_activity where application_name = 'held'"
        yield lambda: eventually("the stall", lambda: database.value(stalled))


def until_allowed(pod):
    """A sidecar gives up on a stalled database, which a loaded machine may give it time to do."""
    return eventually(
        "an ALLOW",
        lambda: (answer := pod.check("restart", conversation="another")).verdict == pb.VERDICT_ALLOW and answer,
    )


def assert_nobody_missed(follower, stream, cursor, decision_ids):
    items = read_until(stream, decision_ids)
    assert_unbroken([item.event for item in items])
    rest = items[[item.cursor for item in items].index(cursor) + 1 :]
    assert list(follower.stream(after_cursor=cursor))[: len(rest)] == rest
    return [item.event for item in rest]


@pytest.mark.parametrize("table", ["pending", "bundles"], ids=["before_it_has_a_place", "once_it_has_a_place"])
@pytest.mark.parametrize("tool", ["scale", "get"], ids=["commit", "shipment"])
def test_what_is_held_is_not_missed(database, pods, tool, table):
    slow, quick, follower = fleet = pods(3)
    flush(*fleet)
    stream = follower.stream(follow=True)
    with ThreadPoolExecutor(2) as pool:
        with holding(database, table) as stalled:
            held = pool.submit(slow.check, tool, {"mark": MARK})
            stalled()
            later = pool.submit(until_allowed, quick)
            if table == "pending":
                overtakers = [later.result().decision_id]
            else:
                eventually("a queue", lambda: database.sidecar_connections("wait_event in ('transactionid', 'tuple')"))
                overtakers = []
            items = list(follower.stream())
            assert checked(item.event for item in items) == overtakers
            assert follower.approvals() == []
        decision_ids = [held.result().decision_id, later.result().decision_id]
        events = assert_nobody_missed(follower, stream, items[-1].cursor, decision_ids)
    assert decision_ids[0] in checked(events)
    requested = [event.approval_id for event in events if event.kind == pb.EVENT_KIND_APPROVAL_REQUESTED]
    assert len(requested) == (tool == "scale")
    for pod in fleet:
        eventually("the replica", lambda pod=pod: [approval.id for approval in pod.approvals()] == requested)
