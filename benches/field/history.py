"""`sayso policy replay` and `sayso audit report`, over a tenth of a million events and then over a million.

The journal is written by a live sidecar: read checks, and one whole approval for each 250 events. The new policy denies
those reads, so replay runs the rule on each and must count each as changed; the report must count each approval. A rate
is the journal's events over the command's whole time, though the sidecar sends the report only those about approvals.
Each command runs once, on a sidecar just restarted so that the peak is the command's doing, and a warm page cache.
"""

import json
import os
import subprocess
import time
from typing import Any

from .figures import TARGET_HEADINGS, at_least, at_most, number, table
from .run import Run, ensure
from .sidecar import SAYSO, Sidecar, in_parallel
from .workload import ALLOWED, policy

RATE, PEAKS = "Events a second", ["The command's peak RSS (MiB)", "The sidecar's peak RSS (MiB)"]


def command(sidecar: Sidecar, events: int, *words: str) -> tuple[Any, dict[str, float]]:
    """GNU time takes the peak, because a child of this process would inherit this one's."""
    sidecar.restart()
    peak = sidecar.folder / "peak"
    argv = ["time", "-f%M", f"-o{peak}", SAYSO, "--json", *words, "--state-dir=state"]
    env = {"PATH": os.environ["PATH"], "SAYSO_SOCKET": str(sidecar.socket)}
    began = time.perf_counter()
    output = subprocess.check_output(argv, cwd=sidecar.folder, env=env)
    seconds = time.perf_counter() - began
    peaks = dict(zip(PEAKS, [int(peak.read_text()) / 1024, sidecar.process.peak_mib()], strict=True))
    return json.loads(output), {"Events": events, "Seconds": seconds, RATE: events / seconds, **peaks}


def measure(run: Run) -> None:
    most, sidecar = run.pick(1_000_000, 2500), Sidecar(run)
    (sidecar.folder / "new.yaml").write_text(policy().replace(f'"{ALLOWED}", ', ""))
    results: dict[str, list[dict[str, float]]] = {"replay": [], "report": []}
    reads = cycles = 0
    for size in (most // 10, most):
        in_parallel(sidecar.cycle, size // 250 - cycles)
        target = sidecar.reads()
        target.flood(size - sidecar.journal_lines())
        reads, cycles, events = reads + target.sent, size // 250, sidecar.journal_lines()
        os.sync()

        replay, figures = command(sidecar, events, "policy", "replay", "new.yaml")
        changes = [(change["after"], change["count"]) for change in replay["changes"]]
        ensure(changes == [("deny", reads)] and not replay["unjudged"], f"not {reads} newly denied: {replay}")
        results["replay"].append(figures)

        report, figures = command(sidecar, events, "audit", "report")
        counts = [(tool["held"], tool["approved"]) for tool in report["tools"]]
        ensure(counts == [(cycles, cycles)], f"not {cycles} held and approved: {counts}")
        results["report"].append(figures)

    for name, (tenth, whole) in results.items():
        table(name.title(), ["", "A tenth", "All"], [[key, number(tenth[key]), number(whole[key])] for key in whole])
        targets = [at_least(run, RATE, [whole[RATE]], 100_000)]
        targets += [at_most(run, f"{key}, times a tenth's", [whole[key] / tenth[key]], 1.2) for key in PEAKS]
        table("", TARGET_HEADINGS, targets)
