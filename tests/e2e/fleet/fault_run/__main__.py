"""Runs sidecars under seeded faults, checks what they answered, and prints a summary."""

import argparse
import json
import math
import shutil
import sys
import tempfile
from pathlib import Path

from fleet.fault_run.checker import violations
from fleet.fault_run.run import fault_run


def main():
    parser = argparse.ArgumentParser(prog="python -m fleet.fault_run", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=100_000, help="the least number to answer")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument(
        "--lone", action="store_true", help="one sidecar with no database, in place of a fleet of three"
    )
    parser.add_argument(
        "--from",
        dest="first_release",
        type=Path,
        metavar="BINARY",
        help="begin with this build of the first release, and upgrade under load",
    )
    parser.add_argument(
        "--minutes",
        type=float,
        default=math.inf,
        help="after this long, check what there is in place of the next fault",
    )
    parser.add_argument("--state-in", type=Path, metavar="DIR", help="where the sidecars keep their state")
    args = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="sayso-fault-run-", dir=args.state_in))
    print(f"State and logs are in {folder}, which stays if the run fails.", file=sys.stderr)
    history, report, summary = fault_run(
        folder, args.seed, args.operations, args.faults, args.lone, args.first_release, args.minutes
    )
    found = violations(history) + ([] if report["ok"] else [f"audit verify: {report['problem']}"])
    print(json.dumps(summary | {"audit_verified": report["ok"], "violations": len(found)}, indent=2))
    if found:
        (folder / "history.json").write_text(json.dumps(history._asdict(), default=sorted))
        sys.exit("\n".join(found[:50]))
    shutil.rmtree(folder)


main()
