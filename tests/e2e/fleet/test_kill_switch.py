"""A freeze goes before the sidecars that queue for a turn. `benches/run growth freeze` times it under load."""

from concurrent.futures import ThreadPoolExecutor

from support.process import eventually
from support.rpc import pb


def test_a_freeze_waits_only_for_the_turn_in_progress(database, pods):
    fleet = pods(3)

    def waiting_for(lock):
        return database.value("select count(*) from pg_locks where objid = %s and objsubid = 2 and not granted", lock)

    with ThreadPoolExecutor(4) as pool, database.connect() as queue, database.connect() as turn:
        # These stand for an endless queue of busy sidecars, and for the one whose turn it is.
        queue.execute("select pg_advisory_lock(1935767923, 1)")
        turn.execute("select pg_advisory_lock(1935767923, 2)")
        checks = [pool.submit(pod.check, "restart") for pod in fleet]
        eventually("a queue", lambda: waiting_for(1) >= len(fleet))
        freeze = pool.submit(fleet[0].freeze)
        eventually("the freeze to be next", lambda: waiting_for(2))
        turn.close()
        assert {freeze.result()} == fleet[0].freezes()
        queue.close()
        assert pb.VERDICT_ALLOW not in [check.result().verdict for check in checks]
    assert {pod.ready().check("restart").reason for pod in fleet} == {pb.REASON_FROZEN}
