"""Runs in a sandbox whatever Sayso calls a read, and fails if any of it tries to change or send something."""

import argparse
import gzip
import json
import random
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from content.examples import examples
from content.proof import running_proof


def recorded(file: Path) -> list[str]:
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return [command for line in data.splitlines() if line.strip() for command in json.loads(line)["commands"]]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/prove-reads", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="JSON lines with a list of `commands`, plain or gzipped")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--syntax", type=int, default=10_000, help="how many variants of each kind of syntax")
    parser.add_argument("--arguments", type=int, help="how many variants of flags and operands, if not all")
    args = parser.parse_args()

    rng = random.Random(args.seed)
    faults = 0
    with tempfile.TemporaryDirectory() as folder, running_proof(Path(folder)) as proof:
        print(f"{len(proof.installed)} programs are installed, and {len(proof.missing)} not:", *proof.missing)
        arguments = proof.hostile_arguments(rng)
        rng.shuffle(arguments)
        groups: dict[str, Iterable[str]] = {
            "examples": examples("read"),
            "syntax": proof.hostile_syntax(rng, args.syntax),
            f"arguments, of {len(arguments)}": arguments[: args.arguments],
            **{str(file): recorded(file) for file in args.files},
        }
        for name, commands in groups.items():
            report = proof.check(commands)
            print(f"{name}: {report}", flush=True)
            for command, attempt in report.faults.items():
                print(f"  {json.dumps(command)} tried {attempt}", flush=True)
            faults += len(report.faults)
    return 1 if faults else 0


sys.exit(main())
