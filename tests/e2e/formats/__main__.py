"""Records a new fixture with today's binary: `python -m formats NAME`, from tests/e2e. Old ones are never changed."""

import gzip
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from formats.story import FIXTURES, POLICY, tell
from support.pod import Pod
from support.postgres import Cluster


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(name):
    (folder := FIXTURES / name).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as temporary, Pod(Path(temporary), "", policy_text=POLICY) as pod:
        facts = {"state": tell(pod.start())}
        with tarfile.open(folder / "state.tar.xz", "w:xz") as archive:
            for part in ["audit", "store"]:
                archive.add(pod.folder / "state" / part, part, filter=anonymous)
    with tempfile.TemporaryDirectory() as temporary, Cluster() as cluster:
        database = cluster.create().new_database()
        with Pod(Path(temporary), database.url(), policy_text=POLICY) as pod:
            facts["database"] = tell(pod.start())
        dump = cluster.client_tool("pg_dump", "--no-owner", database.name).stdout
        # Older clients do not know `\\restrict`.
        lines = [line for line in dump.splitlines(True) if not line.startswith(("\\restrict", "\\unrestrict"))]
        (folder / "database.sql.gz").write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
    (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


main(*sys.argv[1:])
