"""Commits conflict only where they share something, and what they share stays exact."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.moves import at_once
from support.pod import REMEMBER, policy
from support.rpc import pb
from support.sidecar import BOB

LIMIT = {"name": "storm", "tools": ["restart"], "effect": "limit", "limit": {"calls": 5, "per": "1h", "by": "agent"}}


def commits_and_tries(pod):
    return pod.metric("store_commits_total"), pod.metric("store_tries_total")


def cycle(pod, conversation, args):
    """A call's five commits, one at each step."""
    approval_id = pod.ask(args=args, conversation=conversation)
    yield
    assert pod.vote(approval_id).outcome == pb.OUTCOME_RECORDED
    yield
    allowed = pod.check(args=args, conversation=conversation)
    yield
    assert pod.redeem(allowed.grant, args=args).verdict == pb.VERDICT_ALLOW
    yield
    pod.report(allowed.decision_id)
    yield


def test_other_conversations_and_other_agents_cost_no_second_try(new_pod):
    places = [("ops", "one"), ("ops", "two"), ("toys", "one")]
    fleet = [(new_pod(None, f"--agent={agent}").start(), conversation) for agent, conversation in places]

    def take_turns(number):
        """Each commit comes just after two that its replica lacks."""
        list(zip(*(cycle(pod, conversation, {"n": number}) for pod, conversation in fleet), strict=True))

    take_turns(0)
    before = [commits_and_tries(pod) for pod, _ in fleet]
    for number in range(1, 5):
        take_turns(number)
    assert [commits_and_tries(pod) for pod, _ in fleet] == [(commits + 20, tries + 20) for commits, tries in before]


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_a_limit_max_pending_and_a_standing_approval_are_exact_in_a_race(database, pods, isolation):
    database.sql(f"alter database {database.name} set default_transaction_isolation = '{isolation}'")
    fleet = pods(3, policy=policy(LIMIT, REMEMBER, approvals={"max_pending": 8}))
    fleet[0].standing(args={"namespace": "web"}, calls=5)
    # This holds each commit between its check and its end, so that others are sure to arrive meanwhile.
    database.sql("""
        create function linger() returns trigger language plpgsql as 'begin perform pg_sleep(0.03); return null; end';
        create trigger linger after insert on sayso.pending for each row execute function linger()
    """)

    def race(check):
        return Counter(at_once(lambda n: check(fleet[n % 3], n).reason, range(12)))

    limited = race(lambda pod, n: pod.check("restart", conversation=f"thread {n}"))
    assert limited == {pb.REASON_UNATTENDED: 5, pb.REASON_RATE_LIMITED: 7}
    raised = race(lambda pod, n: pod.check("edit", subject=BOB, conversation=f"thread {n}"))
    assert raised == {pb.REASON_AWAITING_APPROVAL: 8, pb.REASON_TOO_MANY_PENDING: 4}
    covered = race(lambda pod, n: pod.check(args={"namespace": "web", "n": n}))
    assert covered == {pb.REASON_STANDING_APPROVAL: 5, pb.REASON_AWAITING_APPROVAL: 7}


def test_a_hot_conversation_starves_no_distant_pod(database, proxy, pods):
    near, [distant] = pods(2), pods(1, database.url(proxy))
    proxy.mode, proxy.delay_seconds = "slow", 0.02
    done = threading.Event()

    def keep_busy(pod):
        reasons = set()
        while not done.is_set():
            reasons.add(pod.check("restart").reason)
        return reasons

    with ThreadPoolExecutor(2) as pool:
        busy = pool.map(keep_busy, near)
        try:
            assert [distant.check("restart").reason for _ in range(4)] == [pb.REASON_UNATTENDED] * 4
        finally:
            done.set()
        assert list(busy) == [{pb.REASON_UNATTENDED}] * 2
    commits, tries = commits_and_tries(distant)
    assert tries >= commits + 4


@pytest.mark.parametrize("statistics", ["select", "analyze"], ids=["unknown_size", "known_size"])
def test_giving_a_commit_its_place_reads_no_other_commits_changes(database, pods, statistics):
    pods(1)[0].drain()
    database.sql(f"""
        insert into sayso.changes (sequence, ordinal, key, is_payload, body)
        select -n, 1, 'approval/' || n, true, '' from generate_series(1, 5000) n;
        insert into sayso.pending (
            arrival, chain, sequence, hash, lasting, signature, time, expire_time, lines, thinned,
            scopes, keys, are_payloads, bodies
        ) values (now(), 'new', 1, '', '', '', now(), now(), '', false,
            '{{}}', '{{approval/7}}', '{{true}}', '{{new}}');
        {statistics}
    """)
    with database.connect() as connection:
        connection.execute("begin; select sayso.place(true)")
        read = "select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class where relname like 'changes%'"
        assert connection.execute(read).fetchone()[0] < 20
        assert connection.execute("select body from sayso.changes where key = 'approval/7'").fetchall() == [(b"new",)]
