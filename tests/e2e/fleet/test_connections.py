"""TLS, several hosts and PgBouncer."""

from concurrent.futures import ThreadPoolExecutor

from fleet.moves import LOCK_SCOPES, QUEUED_FOR_A_TURN, assert_handshake, assert_unbroken, at_once, checked, flush
from support.postgres import Cluster, Database, running_pgbouncer
from support.process import environment, eventually, program, run
from support.rpc import pb


def certificate(folder, name, *flags):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    argv = [program("openssl"), "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *flags]
    run(argv, environment(folder), cwd=folder)
    return folder / f"{name}.pem"


def test_tls_verifies_a_private_ca_and_the_name(new_pod, tmp_path):
    ca, other_ca = certificate(tmp_path, "ca"), certificate(tmp_path, "other")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    certificate(tmp_path, "server", "-CA", ca, "-CAkey", "ca.key", *leaf)
    with Cluster() as server:
        cert, key = (server.write(name, (tmp_path / name).read_text()) for name in ["server.pem", "server.key"])
        database = server.create(ssl="on", ssl_cert_file=cert, ssl_key_file=key).new_database()
        url = database.url()
        assert "UnknownIssuer" in new_pod(f"{url}?sslrootcert={other_ca}").refusal()
        assert "certificate" in new_pod(f"{url}?sslmode=require").refusal()
        assert "NotValidForName" in new_pod(f"{url.replace('127.0.0.1', 'localhost')}?sslrootcert={ca}").refusal()

        pod = new_pod(f"{url}?sslrootcert={ca}").start()
        assert_handshake(pod, pod, pod)
        flush(pod)
        assert database.sidecar_connections("pid in (select pid from pg_stat_ssl where ssl)") >= 2
        assert database.sidecar_connections("pid in (select pid from pg_stat_ssl where not ssl)") == 0


def test_a_standby_is_passed_over_until_it_is_promoted(new_pod):
    with Cluster() as primary, Cluster() as standby:
        database = primary.create(synchronous_standby_names="*", synchronous_commit="local").new_database()
        standby.follow(primary)
        primary.sql(f"alter database {database.name} set synchronous_commit = on")
        pod = new_pod(database.url(standby, primary)).start()
        spent, unspent = pod.approved(), pod.approved(args={"n": 1})
        assert pod.check(approval_id=spent).verdict == pb.VERDICT_ALLOW

        primary.crash()
        eventually("the outage", lambda: not pod.status().store_reachable)
        standby.sql("alter system set synchronous_standby_names = ''")
        standby.sql("select pg_reload_conf()")
        standby.promote()
        assert pod.ready().check(approval_id=spent).reason == pb.REASON_APPROVAL_USED
        assert pod.check(args={"n": 1}, approval_id=unspent).verdict == pb.VERDICT_ALLOW
        assert Database(standby, database.name).sidecar_connections() > 0


def test_a_silent_host_is_passed_over(database, postgres, proxy, new_pod):
    proxy.mode = "silent"
    pod = new_pod(database.url(proxy, postgres)).start()
    assert_handshake(pod, pod, pod)


def test_a_fleet_works_behind_pgbouncer_in_transaction_mode(database, postgres, pods):
    with running_pgbouncer(postgres, pool_size=2) as pooler:
        first, second, third = fleet = pods(3, database.url(pooler))
        assert_handshake(*fleet)
        approval_id = first.approved(args={"n": 1})
        answers = at_once(lambda pod: pod.check(args={"n": 1}, approval_id=approval_id), fleet * 4)
        assert [answer.verdict for answer in answers].count(pb.VERDICT_ALLOW) == 1
        answers += at_once(lambda pod: pod.check("restart"), fleet * 10)
        assert {answer.verdict for answer in answers[12:]} == {pb.VERDICT_ALLOW}

        first.freeze(from_level=pb.LEVEL_READ)
        eventually("the freeze", lambda: second.read().reason == pb.REASON_FROZEN)
        flush(*fleet)
        assert_unbroken(events := third.audit())
        assert {answer.decision_id for answer in answers} <= set(checked(events))
        assert database.sidecar_connections() <= 2


def test_sidecars_that_queue_for_a_turn_may_fill_the_pool(database, postgres, pods):
    with running_pgbouncer(postgres, pool_size=2) as pooler, ThreadPoolExecutor(2) as pool:
        fleet = pods(2, database.url(pooler))
        with database.connect() as rival:
            rival.execute(f"begin; {LOCK_SCOPES}")
            reasons = pool.map(lambda pod: pod.check("restart").reason, fleet)
            eventually("a queue", lambda: database.sidecar_connections(QUEUED_FOR_A_TURN) == 2)
        assert list(reasons) == [pb.REASON_UNATTENDED] * 2
        assert [pod.metric("store_errors_total") for pod in fleet] == [0, 0]


def test_a_login_that_pgbouncer_refuses_stops_the_start(database, postgres, new_pod):
    with running_pgbouncer(postgres, pool_size=2) as pooler:
        # PgBouncer sends this one code for every error of its own, so only its words show the mistake.
        assert "SQLSTATE 08P01" in new_pod(database.url(pooler, user="stranger")).refusal()
