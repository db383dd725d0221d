"""Each fixture opens whole, goes on working, and still verifies."""

import gzip
import json
import tarfile

import pytest

from formats.story import FIXTURES, POLICY, assert_remembered
from support.pod import Pod
from support.postgres import Cluster

pytestmark = pytest.mark.parametrize("fixture", sorted(FIXTURES.iterdir()), ids=lambda path: path.name)


def assert_opens(pod, facts, where):
    assert_remembered(pod.start(), facts)
    pod.drain()
    (old_keys := pod.folder / "old.json").write_text(json.dumps(facts["keys"]))
    keys = [f"--public-key={path}" for path in [old_keys, pod.public_key_file()]]
    assert json.loads(pod.command("audit", "verify", where, *keys).stdout)["ok"]


def test_a_state_folder(fixture, tmp_path):
    with tarfile.open(fixture / "state.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path / "state")
    with Pod(tmp_path, "", policy_text=POLICY) as pod:
        assert_opens(pod, json.loads((fixture / "facts.json").read_text())["state"], f"--state-dir={tmp_path}/state")


def test_a_database(fixture, tmp_path):
    with Cluster() as cluster:
        database = cluster.create().new_database()
        dump = cluster.write("dump.sql", gzip.decompress((fixture / "database.sql.gz").read_bytes()).decode())
        cluster.client_tool("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={dump}", database.name)
        with Pod(tmp_path, database.url(), policy_text=POLICY) as pod:
            assert_opens(pod, json.loads((fixture / "facts.json").read_text())["database"], f"--store={database.url()}")
