"""A freeze goes before the sidecars that queue for a turn. `benches/run growth freeze` times it under load."""

from concurrent.futures import ThreadPoolExecutor

from fleet.moves import FREEZES_LOCK, LOCK_SCOPES, QUEUED_FOR_A_TURN
from support.process import eventually
from support.rpc import pb


def test_a_freeze_waits_only_for_the_commit_in_progress(database, pods):
    fleet = pods(3)
    waiting = "select count(*) from pg_locks where objid = %s and objsubid = 2 and not granted"

    def first_answer(pod):
        return eventually(
            "an answer", lambda: (reason := pod.check("restart").reason) != pb.REASON_STORE_UNAVAILABLE and reason
        )

    with ThreadPoolExecutor(4) as pool, database.connect() as queue, database.connect() as commit:
        # These stand for an endless queue of busy sidecars, and for one that has all its locks.
        queue.execute(f"begin; {LOCK_SCOPES}")
        commit.execute(f"begin; select sayso.lock(array[-{FREEZES_LOCK}])")
        checks = [pool.submit(first_answer, pod) for pod in fleet]
        eventually("a queue", lambda: database.sidecar_connections(QUEUED_FOR_A_TURN) >= len(fleet))
        freeze = pool.submit(fleet[0].freeze)
        eventually("the freeze to be next", lambda: database.value(waiting, FREEZES_LOCK))
        commit.close()
        assert {freeze.result()} == fleet[0].freezes()
        queue.close()
        assert {check.result() for check in checks} == {pb.REASON_FROZEN}
