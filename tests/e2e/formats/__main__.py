"""Records the fixture of the format that today's binary writes: `python -m formats FORMAT`, from tests/e2e.

Once a format has been released, its fixture is never changed.
"""

import gzip
import io
import json
import lzma
import sys
import tarfile
import tempfile
from pathlib import Path

from formats.story import FIXTURES, POLICY, tell
from support.pod import Pod
from support.postgres import Cluster


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record_state(folder):
    with Pod(folder, "", policy_text=POLICY) as pod:
        facts = tell(pod.start())
    facts["segments"] = {path.name: path.stat().st_mtime_ns for path in sorted(folder.glob("state/audit/*.jsonl*"))}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for part in ["audit", "store"]:
            archive.add(folder / "state" / part, part, filter=anonymous)
    return facts, packed.getvalue()


def record_database(folder):
    with Cluster() as cluster:
        database = cluster.create().new_database()
        with Pod(folder, database.url(), policy_text=POLICY) as pod:
            facts = tell(pod.start())
        version = database.value("select version from sayso.head")
        dump = cluster.client_tool("pg_dump", "--no-owner", database.name).stdout
    # Older clients do not know `\\restrict`.
    lines = [line for line in dump.splitlines(True) if not line.startswith(("\\restrict", "\\unrestrict"))]
    return facts, "".join(lines).encode(), version


def main(name):
    facts = {}
    with tempfile.TemporaryDirectory() as lone, tempfile.TemporaryDirectory() as member:
        facts["state"], state = record_state(Path(lone))
        facts["database"], dump, version = record_database(Path(member))
    assert name == str(version), f"this binary writes format {version}"
    (folder := FIXTURES / name).mkdir(exist_ok=True)
    (folder / "state.tar.xz").write_bytes(lzma.compress(state))
    (folder / "database.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
    (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


main(*sys.argv[1:])
