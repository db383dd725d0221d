"""New, wiped and long-absent replicas."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from support.process import eventually
from support.rpc import pb


def test_a_new_pod_loads_a_snapshot_of_several_pages(database, new_pod):
    old = new_pod().start()
    spent, freeze = old.approved(), old.freeze(tool="drop")
    old.check(approval_id=spent)
    with ThreadPoolExecutor(16) as pool:
        raised = set(pool.map(lambda n: old.ask(args={"n": n}), range(520)))
    large = {old.ask(args={"large": n}, resume_state=bytes([n]) * 900_000): n for n in range(3)}
    # A page ends at 1000 rows or 2 MiB. A commit reaches this table a moment after its answer.
    rows = "select count(distinct (key, is_payload)) from sayso.changes"
    eventually("more rows than a page holds", lambda: database.value(rows) > 1000)

    new = new_pod().start()
    assert {approval.id for approval in new.approvals()} == raised | set(large)
    assert new.freezes() == {freeze}
    assert all(new.get(approval_id).resume_state == bytes([n]) * 900_000 for approval_id, n in large.items())
    assert new.check(approval_id=spent).reason == pb.REASON_APPROVAL_USED


def test_a_pod_away_longer_than_the_change_log_ends_up_right(database, pods):
    away, present = pods(2)
    thawed, kept = away.freeze(tool="get", from_level=pb.LEVEL_READ), away.freeze(tool="restart")
    spent = away.approved()
    assert away.read().reason == pb.REASON_FROZEN
    away.drain()

    present.thaw(thawed)
    assert present.check(approval_id=spent).verdict == pb.VERDICT_ALLOW
    raised, added = present.ask(args={"n": 1}), present.freeze(tool="drop")
    database.sql(
        "update sayso.changes set time = time - interval '2 days', forget_time = forget_time - interval '2 days'"
    )
    database.tidy()
    gone = [f"freeze/{thawed}", f"approval/{spent}"]
    assert database.sql("select key from sayso.changes where key = any(%s)", gone) == []

    away.start()
    eventually("the snapshot", lambda: away.freezes() == {kept, added})
    assert "loaded afresh" in away.process.output()
    assert away.read().verdict == pb.VERDICT_ALLOW
    assert [approval.id for approval in away.approvals()] == [raised]
    assert away.check(approval_id=spent).verdict == pb.VERDICT_DENY


def test_an_old_or_wiped_replica_revives_nothing(new_pod, tmp_path):
    pod = new_pod().start()
    store, grant, approval_id = pod.folder / "state/store", pod.grant(), pod.approved()
    pod.drain()
    shutil.copytree(store, tmp_path / "old")
    assert pod.start().check(approval_id=approval_id).verdict == pod.redeem(grant).verdict == pb.VERDICT_ALLOW
    for old in [tmp_path / "old", None]:
        pod.kill()
        shutil.rmtree(store)
        if old:
            shutil.copytree(old, store)
        assert pod.start().check(approval_id=approval_id).reason == pb.REASON_APPROVAL_USED
        assert pod.redeem(grant).reason == pb.REASON_GRANT_USED


def test_a_pod_that_was_never_current_is_unready_and_allows_nothing(database, proxy, new_pod):
    proxy.mode = "down"
    pod = new_pod(database.url(proxy))
    for _ in range(2):
        pod.launch().listening()
        assert (pod.http("/healthz")[0], pod.http("/readyz")[0]) == (200, 503)
        assert {pod.check(tool).reason for tool in ["get", "restart", "scale"]} == {pb.REASON_STORE_UNAVAILABLE}
        if pod.starts == 1:
            pod.drain()
    proxy.mode = "up"
    assert pod.ready().read().verdict == pod.check("restart").verdict == pb.VERDICT_ALLOW


def test_reads_go_on_under_known_freezes_after_a_restart_in_an_outage(database, proxy, new_pod):
    pod = new_pod(database.url(proxy)).start()
    pod.freeze(requester="bob@example.com", from_level=pb.LEVEL_READ)
    pod.drain()
    proxy.mode = "down"
    assert pod.launch().listening().is_ready()
    assert pod.read().verdict == pb.VERDICT_ALLOW
    assert pod.check("get", subject="bob@example.com").reason == pb.REASON_FROZEN
