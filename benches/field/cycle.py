"""The whole cycle of hold, approve and spend, one call at a time, beside a bare fdatasync.

The fleet has a PostgreSQL on the same machine and disk, with fsync on. Across replicas, a call is held on one sidecar,
approved on another and spent on the first, so each must catch up. Times are a Python client's, so a read check by the
same client is given too. Each figure is a round's median.
"""

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

from .figures import ratios, spread, table
from .run import BENCH, ROOT, Run, ensure, interleaved
from .sidecar import Sidecar, new_call
from .workload import ALLOWED, TOOL, args_json

WHOLE, SYNC = "The whole cycle (µs)", "A bare append of 1 KiB and fdatasync (µs)"


@contextmanager
def postgres() -> Iterator[str]:
    """The script keeps its cluster until the command's input closes."""
    argv = [str(ROOT / "scripts/with-postgres"), "sh", "-c", 'echo "$SAYSO_TEST_STORE"; cat']
    env = os.environ | {"TMPDIR": str(BENCH)}
    with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as script:
        url = script.stdout.readline().strip() if script.stdout else ""
        ensure(bool(url), "PostgreSQL did not start")
        yield f"{url}/postgres"


def one_cycle(agent: Sidecar, frontend: Sidecar, sync: Callable[[], None]) -> dict[str, float]:
    args, read, now = new_call(), args_json(ALLOWED), time.perf_counter
    began = now()
    approval_id = agent.hold(args)
    held = now()
    frontend.approve(approval_id)
    approved = now()
    agent.spend(args, approval_id)
    spent = now()
    agent.check(TOOL, read, "READ_ONLY")
    checked = now()
    sync()
    return {
        "Hold (µs)": held - began,
        "Approve (µs)": approved - held,
        "Spend (µs)": spent - approved,
        WHOLE: spent - began,
        "A read check by the same client (µs)": checked - spent,
        SYNC: now() - checked,
    }


def measure(run: Run) -> None:
    rounds, cycles = run.pick((5, 100), (2, 3))
    store = run.enter_context(postgres())
    lone, first, second = Sidecar(run), Sidecar(run, store=store), Sidecar(run, store=store)
    setups = {"Alone": (lone, lone), "Fleet, one replica": (first, first), "Fleet, across replicas": (first, second)}
    file = run.enter_context((run.folder() / "appends").open("ab", buffering=0))

    def sync() -> None:
        file.write(b"x" * 1024)
        os.fdatasync(file)

    os.sync()
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in setups})
    for name in interleaved(list(setups), rounds):
        samples = [one_cycle(*setups[name], sync) for _ in range(cycles)]
        for figure in samples[0]:
            figures[figure][name].append(median(sample[figure] for sample in samples) * 1e6)
    rows = [[figure, *map(spread, values.values())] for figure, values in figures.items()]
    rows.append(["The cycle, in bare syncs", *(spread(ratios(figures[WHOLE][n], figures[SYNC][n])) for n in setups)])
    table(f"Hold, approve and spend: median (range) of {rounds} rounds", ["", *setups], rows)
