"""Steps and assertions that several of the fleet's tests share."""

from concurrent.futures import ThreadPoolExecutor

from support.rpc import pb

# The advisory locks that commits take: those of conversations, limits and the like, and that of the freezes.
LOCK_SCOPES = "select sayso.lock(array(select generate_series(1, 1024)))"
FREEZES_LOCK = 1025
QUEUED_FOR_A_TURN = "wait_event = 'advisory' and query like 'begin%'"


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def assert_handshake(raises, approves, spends, args=None):
    approval_id = raises.ask(args=args)
    assert approves.vote(approval_id).outcome == pb.OUTCOME_RECORDED
    assert spends.check(args=args, approval_id=approval_id).verdict == pb.VERDICT_ALLOW
    assert raises.check(args=args, approval_id=approval_id).reason == pb.REASON_APPROVAL_USED


def assert_unbroken(events):
    """Each chain runs from its first event, with no gap or repeat."""
    ends = {}
    for event in events:
        sequence, digest = ends.get(event.chain, (0, "0" * 64))
        assert (event.sequence, event.previous_hash) == (sequence + 1, digest)
        ends[event.chain] = (event.sequence, event.hash)
    assert ends


def checked(events):
    return [event.decision_id for event in events if event.kind == pb.EVENT_KIND_CHECKED]


def read_until(stream, decision_ids):
    """A following stream's next items, as far as the last of those checks."""
    items, missing = [], set(decision_ids)
    while missing:
        items.append(next(stream))
        missing -= set(checked([items[-1].event]))
    return items


def flush(*pods):
    """A sidecar ships its own journal before it opens a stream."""
    for pod in pods:
        pod.audit(tool="none")


def catch_up(*pods):
    """A sidecar brings its replica up to date before it lists what stands."""
    for pod in pods:
        pod.standing_uses()
