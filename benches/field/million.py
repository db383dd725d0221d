"""Memory after a million read checks, and the time to start on the journal that they leave.

Memory is the peak RSS of one sidecar. Starts alternate between its folder and one that has keys and tokens but has
seen no check. Each follows a clean stop, with the files in the page cache.
"""

import os

from .figures import TARGET_HEADINGS, at_most, number, ratios, spread, table
from .run import Run, interleaved
from .sidecar import Sidecar


def measure(run: Run) -> None:
    checks, rounds = run.pick((1_000_000, 11), (1000, 2))
    full, empty = Sidecar(run), Sidecar(run)
    reads = full.reads()
    reads.flood(checks)
    rss, peak = full.process.rss_mib(), full.process.peak_mib()
    full.ensure_logged(reads.sent)

    os.sync()
    starts: dict[Sidecar, list[float]] = {empty: [], full: []}
    for sidecar in interleaved([empty, full], rounds):
        starts[sidecar].append(sidecar.restart())
    rows = [
        ["RSS at the end (MiB)", number(rss), "", ""],
        at_most(run, "Peak RSS (MiB)", [peak], 24),
        ["Start to ready, empty (ms)", spread(starts[empty]), "", ""],
        ["Start to ready, with those events (ms)", spread(starts[full]), "", ""],
        at_most(run, "Start, times an empty one", ratios(starts[full], starts[empty]), 2),
    ]
    table(f"After {checks:,} checks: median (range) of {rounds} starts", TARGET_HEADINGS, rows)
