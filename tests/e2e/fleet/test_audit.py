"""One audit for the whole fleet."""

from fleet.moves import assert_handshake, assert_unbroken, at_once, checked, flush, read_until
from support.pod import policy, verify
from support.process import eventually
from support.rpc import pb, status_of


def test_every_pod_shows_the_whole_fleet_with_no_gap_or_repeat(pods):
    fleet = pods(3)
    answers = at_once(lambda pod: [pod.check(tool) for tool in ["get", "restart", "unknown"] * 5], fleet * 2)
    assert_handshake(*fleet)
    flush(*fleet)
    first, *later = [list(pod.stream()) for pod in fleet]
    assert all(items[: len(first)] == first for items in later)
    assert_unbroken(events := [item.event for item in first])
    # Each has one for its commits, and one for its journal.
    assert len({event.chain for event in events}) == 2 * len(fleet)
    assert all(checked(events).count(answer.decision_id) == 1 for some in answers for answer in some)


def test_every_cursor_from_one_pod_works_on_another(pods):
    first, second = pods(2)
    assert_handshake(first, second, first)
    for _ in range(5):
        second.read()
    items = list(second.stream())
    for index, item in enumerate(items):
        rest = items[index + 1 :]
        assert list(first.stream(after_cursor=item.cursor))[: len(rest)] == rest
    assert status_of(lambda: first.audit(after_cursor="another.1.0")) == "INVALID_ARGUMENT"


def test_a_following_stream_outlasts_an_outage(database, proxy, new_pod):
    cut_off, other = new_pod(database.url(proxy)).start(), new_pod().start()
    stream = cut_off.stream(follow=True)
    items = read_until(stream, [other.read().decision_id])
    proxy.mode = "down"
    eventually("the outage", lambda: not cut_off.status().store_reachable)
    meanwhile = [cut_off.read(), cut_off.check(), other.read(), other.check("restart")]
    assert status_of(cut_off.audit) == "UNAVAILABLE"
    proxy.mode = "up"
    items += read_until(stream, [answer.decision_id for answer in meanwhile])
    assert_unbroken([item.event for item in items])


def test_a_draining_pod_ships_the_rest_and_a_killed_one_at_its_next_start(database, proxy, new_pod):
    pod, other = new_pod(database.url(proxy)).start(), new_pod().start()
    # The last of these is answered just before the drain, well inside the shipper's period.
    drained = {pod.read().decision_id for _ in range(200)}
    pod.drain()
    assert drained <= set(checked(other.audit()))

    pod.start()
    proxy.mode = "down"
    stranded = pod.read().decision_id
    pod.kill()
    assert stranded not in checked(other.audit())
    proxy.mode = "up"
    flush(pod.start())
    assert_unbroken(events := other.audit())
    assert checked(events).count(stranded) == 1


def test_retention_by_age_refuses_an_overtaken_cursor_and_still_verifies(database, pods):
    first, second = fleet = pods(2)
    freeze = first.freeze(tool="drop")
    old = [first.read(), second.check("restart")]
    flush(*fleet)
    cursor = next(first.stream()).cursor
    database.tidy()
    assert checked(second.audit(after_cursor=cursor))

    database.sql("update sayso.bundles set expire_time = expire_time - interval '91 days'")
    new = [first.read(), second.check("restart")]
    flush(*fleet)
    database.tidy()
    assert status_of(lambda: second.audit(after_cursor=cursor)) == "OUT_OF_RANGE"
    kept = checked(second.audit())
    assert [answer.decision_id in kept for answer in old + new] == [False, False, True, True]
    report = verify(database.url(), fleet)
    assert report["ok"], report
    assert report["expired"] > 0
    assert second.freezes() == {freeze}


def test_sidecars_apply_keep_for_by_themselves(pods):
    [pod] = pods(1, policy=policy(audit={"keep_for": "3s"}))
    # An ALLOW is committed with its event.
    allowed = pod.check("restart")
    assert allowed.verdict == pb.VERDICT_ALLOW
    eventually("retention", lambda: allowed.decision_id not in checked(pod.audit()))


def test_retention_by_size_takes_only_checks_that_changed_nothing(database, pods):
    flooder, other = fleet = pods(2, policy=policy(audit={"max_size": "1MiB"}))
    early_read, write = flooder.read(), other.check("restart")
    flush(*fleet)
    other.read()
    flush(other)
    export = other.folder / "export.jsonl"
    export.write_text(other.command("audit", "tail").stdout)
    cursor = next(other.stream()).cursor
    for _ in range(6):
        last_read = [flooder.read({"filler": "x" * 50_000}) for _ in range(8)][-1]
        flush(flooder)
    database.tidy()

    assert status_of(lambda: other.audit(after_cursor=cursor)) == "OUT_OF_RANGE"
    kept = checked(other.audit())
    assert [answer.decision_id in kept for answer in [early_read, write, last_read]] == [False, True, True]
    assert database.value("select sum(octet_length(lines)) from sayso.bundles") < 1.6 * 2**20
    report = verify(database.url(), fleet, f"--checkpoint={export}")
    assert report["ok"], report
    assert report["thinned_checks"] > 0


def test_retention_goes_on_until_nothing_is_due(database, pods):
    pods(1)[0].drain()
    database.sql("""
        insert into sayso.bundles select 'old', n, '', '', '', 100 + n, now(), now() - interval '1h', '', false
        from generate_series(1, 500) n;
        update sayso.marks set trimmed = 1000
    """)
    database.tidy()
    assert database.value("select count(*) from sayso.bundles where chain = 'old'") == 0


def test_a_long_idle_chain_is_forgotten_only_with_its_last_bundle(database, pods):
    [pod] = pods(1)

    def commit_chains_after_retention():
        database.sql("update sayso.chains set expire_time = now() - interval '31 days' where chain ~ '-'")
        database.tidy()
        return database.value("select count(*) from sayso.chains where chain ~ '-'")

    # Another agent's longer `keep_for` keeps these commits, since all expire in one order.
    flush(pod)
    assert commit_chains_after_retention() == 1
    assert_handshake(pod, pod, pod)
    assert_unbroken(pod.audit())

    database.sql("update sayso.bundles set expire_time = now() - interval '31 days' where revision is not null")
    assert commit_chains_after_retention() == 0
    assert_handshake(pod, pod, pod, args={"n": 1})
    assert_unbroken(pod.audit())
    report = verify(database.url(), [pod])
    assert report["ok"], report


def test_metrics_show_an_outage_and_its_end(database, proxy, new_pod):
    pod = new_pod(database.url(proxy)).start()
    errors = pod.metric("store_errors_total")
    proxy.mode = "down"
    for _ in range(5):
        pod.read()
    eventually("a backlog", lambda: pod.metric("shipping_backlog_events") >= 5)
    eventually("errors", lambda: pod.metric("store_errors_total") > errors)
    eventually("an old replica", lambda: pod.metric("replica_age_seconds") > 1.5)
    proxy.mode = "up"
    eventually("no backlog", lambda: pod.metric("shipping_backlog_events") == 0)
    eventually("a fresh replica", lambda: pod.metric("replica_age_seconds") < 1)
