"""The schema, and mistakes in the settings."""

import secrets
import shutil

import pytest

from fleet.moves import assert_handshake, at_once, flush
from support.process import eventually
from support.rpc import pb, status_of

PASSWORD = "canary-password"


@pytest.fixture
def user(database):
    """May create a schema, and is no superuser."""
    name = f"user_{secrets.token_hex(4)}"
    database.sql(f"create role {name} login password '{PASSWORD}'; grant create on database {database.name} to {name}")
    return name


def test_many_sidecars_start_at_once_on_an_empty_database(database, new_pod):
    fleet = [new_pod() for _ in range(8)]
    with database.connect() as rival:
        # Holds them all at the migration's lock, so that they truly race.
        rival.execute("select pg_advisory_lock(495639622511)")
        for pod in fleet:
            pod.launch()
        eventually("a queue", lambda: database.sidecar_connections("wait_event = 'advisory'") >= len(fleet))
    for pod in fleet:
        pod.listening().ready()
    assert database.sql("select version from sayso.head") == [(2,)]
    assert len({pod.ask() for pod in fleet}) == 1


def test_a_newer_schema_is_refused_at_start_and_while_running(database, new_pod):
    running, late = new_pod().start(), new_pod()
    approval_id = running.approved()
    database.sql("update sayso.head set version = version + 1")
    assert "run a newer Sayso" in late.refusal()
    assert running.check(approval_id=approval_id).reason == pb.REASON_STORE_UNAVAILABLE
    assert status_of(running.freeze) == "UNAVAILABLE"
    assert "run a newer Sayso" in running.status().store_error

    database.sql("update sayso.head set version = version - 1")
    assert late.start().check(approval_id=approval_id).verdict == pb.VERDICT_ALLOW


def test_the_owner_of_a_ready_made_schema_needs_no_other_right(database, new_pod, user):
    database.sql(f"revoke create on database {database.name} from {user}")
    pod = new_pod(database.url(user=f"{user}:{PASSWORD}"))
    assert "permission denied" in pod.refusal()
    database.sql(f"create schema sayso authorization {user}")
    assert_handshake(pod.start(), pod, pod)


def test_a_bad_url_password_or_database_is_named_without_the_password(database, new_pod, user):
    good = database.url(user=f"{user}:{PASSWORD}")
    for url, cause in [
        (good.replace("postgres:", "mysql:"), "must be a URL"),
        (good.replace("@", "@x@"), "%40"),
        (f"{good}?sslmode=maybe", "sslmode"),
        (good.replace(PASSWORD, "canary-wrong"), "password authentication failed"),
        (database.url(user=user), "password missing"),
        (f"{good}_absent", f'{database.name}_absent" does not exist'),
        (f"{good}?sslmode=require", "does not support TLS"),
    ]:
        said = new_pod(url).refusal().replace("\\", "")
        assert cause in said
        assert "canary" not in said
    assert "canary" not in new_pod(good).start().process.output()


@pytest.mark.parametrize("layout", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n"])
def test_a_password_file_may_come_from_any_editor(database, new_pod, user, tmp_path, layout):
    (file := tmp_path / "password").write_bytes(layout.format(PASSWORD).encode())
    assert new_pod(database.url(user=user), f"--store-password-file={file}").start().ask()


def test_a_password_rotates_without_a_restart(database, new_pod, user, tmp_path):
    file = tmp_path / "password"
    pod = new_pod(database.url(user=user), f"--store-password-file={file}")
    assert "--store-password-file" in pod.refusal()
    file.write_text(PASSWORD)
    approval_id = pod.start().approved()

    database.sql(f"alter role {user} password 'canary-next'")
    database.sql("select pg_terminate_backend(pid) from pg_stat_activity where usename = %s", user)
    eventually("the old password to fail", lambda: "authentication failed" in pod.status().store_error)
    file.write_text("canary-next")
    assert pod.ready().check(approval_id=approval_id).verdict == pb.VERDICT_ALLOW
    assert "canary" not in pod.process.output()


def test_a_sidecar_holds_two_connections_and_a_third_once_it_reads_the_archive(database, pods):
    fleet = pods(3)
    streams = [pod.stream(follow=True) for pod in fleet for _ in range(4)]
    watches = [pod.watch(pod.ask("drop")) for pod in fleet for _ in range(4)]
    assert all(next(stream) for stream in streams + watches)
    flush(*fleet)
    assert database.sidecar_connections() == 2 * len(fleet)
    assert_handshake(*fleet)
    at_once(lambda pod: [pod.approvals([pb.APPROVAL_STATE_USED]), pod.check("restart")], fleet * 8)
    assert database.sidecar_connections() == 3 * len(fleet)


def test_a_member_of_a_fleet_does_not_start_alone_by_accident(new_pod):
    pod = new_pod().start()
    pod.freeze(tool="drop")
    pod.drain()
    pod.url = ""
    said = pod.refusal()
    assert "pass --store" in said
    assert f"on purpose, delete {pod.folder}/state/store" in said
    shutil.rmtree(pod.folder / "state/store")
    assert pod.start().freezes() == set()
