"""The instructions, allocations and copies of a read check, by Callgrind. Unlike times, they do not swing.

Valgrind hides the processor's SHA instructions, so hashing takes far more here than it really does, and is given apart.
"""

import re
import subprocess
from collections import Counter

from .figures import number, table
from .run import Run
from .sidecar import Sidecar

CALLGRIND = "valgrind --tool=callgrind --instr-atstart=no --compress-strings=no --separate-threads=yes"
# A function's name, how often one caller called it, and the instructions that those calls took.
CALLS = re.compile(r"^cfn=(.*)\ncalls=(\d+).*\n\S+ (\d+)", re.MULTILINE)


def measure(run: Run) -> None:
    checks = run.pick(8000, 64)
    sidecar = Sidecar(run, wrapper=[*CALLGRIND.split(), "--callgrind-out-file=out"])
    reads = sidecar.reads()
    reads.flood(run.pick(500, 64))
    for state, count in [("on", checks), ("off", 64)]:
        control = ["callgrind_control", f"--instr={state}", str(sidecar.process.child.pid)]
        subprocess.run(control, check=True, capture_output=True)
        reads.flood(count)
    sidecar.process.stop()
    sidecar.ensure_logged(reads.sent)

    # The first thread serves the checks. The others only keep time.
    profile = (sidecar.folder / "out-01").read_text()
    totals = Counter({"Instructions": int(re.findall(r"^totals: (\d+)", profile, re.MULTILINE)[0])})
    for name, calls, instructions in CALLS.findall(profile):
        totals["Of those, in SHA-256"] += int(instructions) if "_sha256_block_data_order_" in name else 0
        totals["Allocations"] += int(calls) if name in ("malloc", "calloc", "realloc") else 0
        totals["Copies"] += int(calls) if re.match("__mem(cpy|move)_", name) else 0
    rows = [[name, number(total / checks)] for name, total in totals.items()]
    table(f"A read check: the mean of {checks:,}, with 64 in flight", ["", "Count"], rows)
