"""Throughput, CPU and p50 of a read check, for Sayso, the echo, OPA and Cerbos.

All four stay up, and are measured one at a time in interleaved rounds, after a warm-up. A round gives each the same
time, about a second at 64 in flight and half a second for each p50. h2load shares the machine's cores with them.
"""

import os
import time
from collections import defaultdict

from . import contenders, plot
from .figures import TARGET_HEADINGS, at_least, at_most, number, ratios, spread, table
from .run import BENCH, ROOT, Run, ensure, interleaved

RATE = "Checks a second, 64 in flight"
CPU = "Server CPU a check (µs)"
P50 = "p50, one in flight (µs)"
PINNED = "p50, on one core (µs)"


def measure(run: Run) -> None:
    rounds, seconds = run.pick((7, 1.0), (2, 0.1))
    field = [start(run) for start in (contenders.sayso, contenders.echo, contenders.opa, contenders.cerbos)]
    counts = {}
    for each in field:
        each.target.flood(run.pick(3000, 64))
        rate, p50 = each.target.flood(run.pick(3000, 64)).per_second, each.target.p50_micros(run.pick(500, 20))
        counts[each.name] = round(rate * seconds), max(round(seconds / 2 * 1e6 / p50), 10)

    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: {each.name: [] for each in field})
    for each in interleaved(field, rounds):
        parallel, serial = counts[each.name]
        # So that no server pays for writing out the log of the one before.
        os.sync()
        flood = each.target.flood(parallel)
        figures[RATE][each.name].append(flood.per_second)
        figures[CPU][each.name].append(flood.cpu_micros)
        figures[P50][each.name].append(each.target.p50_micros(serial))
        figures[PINNED][each.name].append(each.target.pinned_p50_micros(serial))

    # A peer may log after it has answered.
    time.sleep(0.5)
    for each in field:
        if each.logged:
            logged = each.logged()
            ensure(logged == each.target.sent, f"{each.name} logged {logged} allows of {each.target.sent}")

    rows = [[figure, *map(spread, values.values())] for figure, values in figures.items()]
    rows.append(["Peak RSS (MiB)", *(number(each.target.process.peak_mib()) for each in field)])
    rows.append(["Allows, all found in the log", *(f"{each.target.sent:,}" if each.logged else "" for each in field)])
    table(f"A read check: median (range) of {rounds} rounds", ["", *(each.name for each in field)], rows)

    def times(figure: str, above: str, below: str) -> list[float]:
        return ratios(figures[figure][above], figures[figure][below])

    peers = ["OPA", "Cerbos"]
    targets = [at_least(run, f"Throughput, times {peer}'s", times(RATE, "Sayso", peer), 7) for peer in peers]
    targets += [at_least(run, f"{peer}'s CPU a check, times Sayso's", times(CPU, peer, "Sayso"), 15) for peer in peers]
    for name, figure in [("p50", P50), ("p50 on one core", PINNED)]:
        targets.append(at_most(run, f"{name}, times the echo's", times(figure, "Sayso", "tonic echo"), 1.3))
    table("", TARGET_HEADINGS, targets)
    caption = f"A 300-byte read check with decision logs on. Medians and ranges of {rounds} rounds."
    run.pick(ROOT / "docs", BENCH).joinpath("peers.svg").write_text(plot.bars(figures, caption), encoding="utf-8")
