"""p99 of read checks at a fixed 5,000 a second, while approvals are being synced.

Fifty calls a second are held, approved and spent on Sayso, each step with its sync. The same goes on while the echo
is measured, so that both share the machine with the same work. A run that falls 5% short of either rate is no
measure of the target, and counts as missed.
"""

import time
from collections import defaultdict
from statistics import median

from . import contenders
from .figures import TARGET_HEADINGS, at_most, percentile, ratios, spread, table
from .run import Run, interleaved
from .sidecar import Sidecar
from .traffic import cycling

CYCLES_A_SECOND = 50
P99, READS, CYCLES = "p99 (µs)", "Checks a second", "Approvals spent a second on Sayso"


def measure(run: Run) -> None:
    rate, rounds, seconds = run.pick((5000, 7, 2.0), (500, 2, 0.3))
    sidecar = Sidecar(run)
    targets = {"Sayso": sidecar.reads(), "tonic echo": contenders.echo(run).target}
    for target in targets.values():
        target.flood(rate)

    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in targets})
    for name in interleaved(list(targets), rounds):
        with cycling(sidecar, CYCLES_A_SECOND) as cycles:
            began = time.monotonic()
            result = targets[name].paced(rate, seconds)
            spent = cycles() / (time.monotonic() - began)
        figures["p50 (µs)"][name].append(percentile(result.latencies_micros, 0.5))
        figures[P99][name].append(percentile(result.latencies_micros, 0.99))
        figures[READS][name].append(result.per_second)
        figures[CYCLES][name].append(spent)
    sidecar.ensure_logged(targets["Sayso"].sent)

    rows = [[figure, *map(spread, values.values())] for figure, values in figures.items()]
    table(f"At {rate:,} a second, beside approvals: median (range) of {rounds} rounds", ["", *targets], rows)
    verdict = at_most(run, "p99, times the echo's", ratios(*figures[P99].values()), 3)
    wanted = {READS: rate, CYCLES: CYCLES_A_SECOND}
    if any(median(figures[figure][name]) < 0.95 * wanted[figure] for figure in wanted for name in targets):
        verdict[-1] = f"{run.verdict(False)}: the load was not kept up"
    table("", TARGET_HEADINGS, [verdict])
