"""`audit verify --store` against someone who can write to the database."""

import hashlib
import json

import pytest

from fleet.moves import assert_handshake, catch_up, flush
from support import jwt
from support.faketime import FakeClock
from support.pod import verify
from support.postgres import Cluster
from support.process import environment, program, run

IS_A_COMMIT = "revision is not null"


@pytest.fixture
def fleet(database, pods, tmp_path):
    """Stopped pods with a sound history, whose last commit is a freeze. Its export is in checkpoints.jsonl."""
    first, second = fleet = pods(2)
    assert_handshake(first, second, first)
    second.read()
    first.freeze(note="original")
    flush(*fleet)
    (tmp_path / "checkpoints.jsonl").write_text(first.command("audit", "tail", "--all").stdout)
    for pod in fleet:
        pod.drain()
    report = verify(database.url(), fleet, f"--checkpoint={tmp_path}/checkpoints.jsonl")
    assert report["ok"], report
    assert (report["chains"], report["signed"]) == (4, True)
    return fleet


def last_commit(database):
    return database.value(f"select max(place) from sayso.bundles where {IS_A_COMMIT}")


def problem(database, pods, *flags):
    report = verify(database.url(), pods, *flags)
    assert not report["ok"], report
    return report["problem"]


def rehash_the_order(database, running="0" * 64):
    """Numbers the commits afresh, and makes their running hash fit."""
    commits = database.sql(f"select place, hash from sayso.bundles where {IS_A_COMMIT} order by place")
    with database.connect() as connection:
        for revision, (place, digest) in enumerate(commits, start=1):
            running = hashlib.sha256((running + digest).encode()).hexdigest()
            connection.execute(
                "update sayso.bundles set revision = %s, order_hash = %s where place = %s", [revision, running, place]
            )
        connection.execute("update sayso.head set sequence = %s, hash = %s", [len(commits), running])


def sign(pod, header, claims):
    """A JWT under a new key, which becomes that pod's."""
    openssl, env = program("openssl"), environment(pod.folder)
    run([openssl, "genpkey", "-algorithm", "ed25519", "-out", "state/signing.key"], env, cwd=pod.folder)
    [key] = json.loads(pod.public_key_file().read_text())["keys"]
    text = f"{jwt.encode(header | {'kid': key['kid']})}.{jwt.encode(claims)}"
    (pod.folder / "text").write_text(text)
    words = ["pkeyutl", "-sign", "-rawin", "-inkey", "state/signing.key", "-in", "text", "-out", "signature"]
    run([openssl, *words], env, cwd=pod.folder)
    return f"{text}.{jwt.base64url((pod.folder / 'signature').read_bytes())}"


def test_verify_catches_a_changed_line(database, fleet):
    changed = "convert_to(replace(convert_from(lines, 'UTF8'), 'original', 'doctored'), 'UTF8')"
    database.sql(f"update sayso.bundles set lines = {changed}")
    assert "the line was changed" in problem(database, [])


def test_verify_catches_a_removed_bundle_even_if_retention_is_blamed(database, fleet):
    middle = f"select place from sayso.bundles where {IS_A_COMMIT} order by place desc offset 1 limit 1"
    database.sql(f"delete from sayso.bundles where place = ({middle})")
    assert "is missing" in problem(database, [])
    database.sql("update sayso.marks set trimmed = (select place from sayso.head)")
    assert "removed" in problem(database, fleet)


def test_verify_catches_the_last_commits_of_a_dead_pod_removed_and_the_rest_renumbered(new_pod):
    with FakeClock() as clock, Cluster() as cluster:
        cluster.variables = clock.variables
        database = cluster.create().new_database()
        dead, survivor = fleet = [new_pod(database.url()).start() for _ in range(2)]
        # The oldest commits may have followed ones that have expired, so these come later.
        clock.set(3600)
        catch_up(*fleet)
        dead.check("restart")
        for _ in range(2):
            assert dead.check("restart", {"note": "unwelcome"}).grant
        dead.kill()
        catch_up(survivor)
        assert survivor.check("restart").grant
        survivor.drain()
        rehash_the_order(database)
        assert verify(database.url(), fleet)["ok"]

        assert database.sql("delete from sayso.bundles where position('unwelcome' in lines) > 0") == 2
        database.sql("""
            update sayso.bundles set place = -place;
            update sayso.bundles b set place = (select count(*) from sayso.bundles where place >= b.place);
            update sayso.head set place = place - 2
        """)
        assert "does not follow from the commit before it" in problem(database, [])
        rehash_the_order(database)
        assert "had seen other commits" in problem(database, fleet)
        # As if the start had expired, and all that is left had come in one moment.
        rehash_the_order(database, "1" * 64)
        database.sql("update sayso.bundles set time = now(); update sayso.marks set trimmed = 1000")
        assert "had seen other commits" in problem(database, fleet)


def test_verify_catches_a_bundle_that_was_hashed_and_signed_again(database, fleet, new_pod):
    place = last_commit(database)
    [(line, signature)] = database.sql("select lines, signature from sayso.bundles where place = %s", place)
    body = line.replace(b"original", b"doctored").rpartition(b',"hash":')[0]
    digest = hashlib.sha256(body).hexdigest()
    forged = body + f',"hash":"{digest}"}}\n'.encode()
    assert json.loads(forged)["hash"] != json.loads(line)["hash"]
    database.sql(
        "update sayso.bundles set lines = %s, hash = %s, lasting = %s where place = %s", forged, digest, digest, place
    )
    rehash_the_order(database)
    assert verify(database.url(), [])["ok"]
    assert "rewritten" in problem(database, fleet)

    forger = new_pod("").start()
    resigned = sign(forger, jwt.header(signature), jwt.claims(signature) | {"hash": digest, "lasting": digest})
    database.sql("update sayso.bundles set signature = %s where place = %s", resigned, place)
    assert verify(database.url(), [*fleet, forger])["ok"]
    assert f"bundle {place}," in problem(database, fleet)


def test_verify_catches_a_cut_end_with_a_checkpoint(database, fleet, tmp_path):
    place = last_commit(database)
    database.sql("delete from sayso.bundles where place >= %s", place)
    assert "is missing" in problem(database, fleet)
    database.sql("update sayso.head set place = %s", place - 1)
    assert verify(database.url(), fleet)["ok"]
    assert "was cut" in problem(database, fleet, f"--checkpoint={tmp_path}/checkpoints.jsonl")


def test_verify_needs_only_the_right_to_read(database, fleet):
    reader = f"reader_{database.name}"
    database.sql(f"create role {reader} login password 'reader' in role pg_read_all_data")
    assert verify(database.url(user=f"{reader}:reader"), fleet)["ok"]
