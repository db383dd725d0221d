"""A database that is down, slow or silent, a lost answer, and a sidecar that stalls."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.moves import LOCK_SCOPES, QUEUED_FOR_A_TURN, assert_handshake, assert_unbroken, at_once, checked, flush
from support.process import eventually
from support.rpc import pb, status_of

# The promise is 3 s. The rest is for a loaded machine.
REFUSAL_SECONDS = 10


@pytest.mark.parametrize("mode", ["down", "slow", "silent"])
def test_in_an_outage_reads_go_on_and_guarded_calls_are_refused(database, proxy, new_pod, mode):
    pod = new_pod(database.url(proxy)).start()
    grant, approved, pending = pod.grant(), pod.approved(), pod.ask("drop")
    proxy.mode = mode

    began = time.monotonic()
    refusals = at_once(pod.check, ["scale", "restart", "drop"] * 8)
    assert time.monotonic() - began < REFUSAL_SECONDS
    assert {(answer.verdict, answer.reason) for answer in refusals} == {(pb.VERDICT_DENY, pb.REASON_STORE_UNAVAILABLE)}
    writes = [lambda: pod.vote(pending), lambda: pod.redeem(grant), lambda: pod.freeze(tool="none"), pod.audit]
    assert at_once(status_of, writes) == ["UNAVAILABLE"] * len(writes)
    assert (read := pod.read()).verdict == pb.VERDICT_ALLOW
    assert {approval.id for approval in pod.approvals()} == {approved, pending}
    assert next(pod.watch(pending)).id == pod.get(pending).id == pending
    assert pod.is_ready()
    assert not pod.status().store_reachable

    proxy.mode = "up"
    assert_handshake(pod.ready(), pod, pod, args={"n": 1})
    assert_unbroken(events := pod.audit())
    assert {answer.decision_id for answer in [read, *refusals]} <= set(checked(events))


@pytest.mark.parametrize(("when", "retry"), [("before", pb.REASON_APPROVED), ("after", pb.REASON_APPROVAL_USED)])
def test_a_lost_commit_never_becomes_a_second_allow(database, proxy, new_pod, when, retry):
    pod, other = new_pod(database.url(proxy)).start(), new_pod().start()
    pod.grant(args={"publishes": "its key"})
    approval_id = pod.approved()
    cut = proxy.cut_next_commit(when)
    assert pod.check(approval_id=approval_id).reason == pb.REASON_STORE_UNAVAILABLE
    assert cut.is_set()
    assert pod.ready().check(approval_id=approval_id).reason == retry
    assert other.check(approval_id=approval_id).reason == pb.REASON_APPROVAL_USED
    assert len(other.audit(approval_id=approval_id, kinds=[pb.EVENT_KIND_APPROVAL_USED])) == 1


@pytest.mark.parametrize(("when", "retry"), [("before", pb.REASON_APPROVED), ("after", pb.REASON_GRANT_USED)])
def test_a_lost_redemption_never_becomes_a_second_allow(database, proxy, new_pod, when, retry):
    pod = new_pod(database.url(proxy)).start()
    grant = pod.grant()
    proxy.cut_next_commit(when)
    assert status_of(lambda: pod.redeem(grant)) == "UNAVAILABLE"
    assert [pod.ready().redeem(grant).reason for _ in range(2)] == [retry, pb.REASON_GRANT_USED]


def test_a_sidecar_paused_in_its_turn_does_not_block_the_others(database, pods):
    paused, other = pods(2)
    approval_id = paused.approved()

    def pause_in_its_turn():
        with database.connect() as rival:
            # Its commits cannot have their locks, so it queues for a turn, and gets that once the rival has gone.
            rival.execute(f"begin; {LOCK_SCOPES}")
            attempt = pool.submit(paused.check, approval_id=approval_id)
            eventually("a queue", lambda: attempt.done() or database.sidecar_connections(QUEUED_FOR_A_TURN))
            paused.signal(signal.SIGSTOP)
        eventually("its statement to end", lambda: not database.sidecar_connections("wait_event = 'advisory'"))
        if database.sidecar_connections("state = 'idle in transaction'"):
            return attempt
        paused.signal(signal.SIGCONT)
        assert attempt.result().verdict == pb.VERDICT_DENY
        return None

    with ThreadPoolExecutor(1) as pool:
        attempt = eventually("a pause with the locks held", pause_in_its_turn)
        try:
            eventually(
                "the other to spend it", lambda: other.check(approval_id=approval_id).verdict == pb.VERDICT_ALLOW
            )
        finally:
            paused.signal(signal.SIGCONT)
        assert attempt.result().verdict == pb.VERDICT_DENY
    assert paused.ready().check(approval_id=approval_id).reason == pb.REASON_APPROVAL_USED
    flush(paused)
    assert_unbroken(other.audit())


@pytest.mark.parametrize("locks", ["select from sayso.head for update", LOCK_SCOPES], ids=["head", "scopes"])
def test_a_statement_that_was_cut_off_with_its_locks_is_ended(database, pods, locks):
    [pod] = pods(1)
    with database.connect() as lost:
        # A COPY waits for its client, as a commit does whose second packet never comes.
        lost.execute("set application_name = sayso; create table sink (x text)")
        lost.execute(f"begin; {locks}")
        lost.pgconn.exec_(b"copy sink from stdin")
        # A commit needs the head only to be given its place.
        assert pod.check("restart").reason == (
            pb.REASON_STORE_UNAVAILABLE if locks == LOCK_SCOPES else pb.REASON_UNATTENDED
        )
        allowed = eventually("an ALLOW", lambda: (answer := pod.check("restart")).grant and answer)
        eventually("its place", lambda: allowed.decision_id in checked(pod.audit()))
        lost.close()


def test_statements_that_wait_for_a_lock_do_not_pile_up(database, pods):
    pods(1)

    def waiting():
        return set(database.sql("select pid from pg_stat_activity where wait_event = 'relation'"))

    with database.connect() as holder:
        holder.execute("begin; lock table sayso.head")
        first = eventually("a statement to wait", waiting)
        eventually("it to be ended", lambda: not first & waiting())
