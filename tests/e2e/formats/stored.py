"""Puts a fixture where a sidecar will find it, and checks its audit afterwards."""

import gzip
import json
import os
import tarfile

from formats.story import FIXTURES


def facts_of(name, kind):
    return json.loads((FIXTURES / name / "facts.json").read_text())[kind]


def restore_state(name, pod):
    with tarfile.open(FIXTURES / name / "state.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(pod.folder / "state")
    # An index counts only for a segment of the very same time, which tar rounds. It would be rebuilt, and not read.
    for path, modified in facts_of(name, "state").get("segments", {}).items():
        os.utime(pod.folder / "state/audit" / path, ns=(modified, modified))


def restore_database(name, database):
    dump = database.server.write(
        "dump.sql", gzip.decompress((FIXTURES / name / "database.sql.gz").read_bytes()).decode()
    )
    database.server.client_tool("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={dump}", database.name)


def assert_verifies(pod, facts):
    pod.drain()
    (old_keys := pod.folder / "old.json").write_text(json.dumps(facts["keys"]))
    keys = [f"--public-key={path}" for path in [old_keys, pod.public_key_file()]]
    where = f"--store={pod.url}" if pod.url else f"--state-dir={pod.folder}/state"
    assert json.loads(pod.command("audit", "verify", where, *keys).stdout)["ok"]
