"""Each job at its usual size and at ten times it.

Each size has a sidecar of its own. A job's figures may grow tenfold. Then a read check that the job does not concern is
measured on both, and on a sidecar with none of it, in interleaved rounds: it may not slow at all. Both bounds allow
20% for noise.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import median
from typing import Any

from . import rpc
from .figures import at_most, ratios, spread, table
from .process import disk_bytes
from .run import Run, ensure, interleaved
from .sidecar import Sidecar, in_parallel, new_call
from .workload import CONVERSATION, large_args_json, policy

NOISE = 1.2
START, OTHER_CYCLE = "Start to ready (ms)", "Another call's whole cycle (ms)"
Job = tuple[Sidecar, dict[str, float]]


def millis(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return (time.perf_counter() - began) * 1000


def start_millis(run: Run, sidecar: Sidecar) -> float:
    return median(sidecar.restart() for _ in range(run.pick(3, 1)))


def compare(run: Run, unit: str, usual: int, job: Callable[[int], Job]) -> None:
    sidecars, jobs = [Sidecar(run)], []
    for size in (usual, usual * 10):
        sidecar, figures = job(size)
        sidecars.append(sidecar)
        jobs.append(figures | {"Peak RSS (MiB)": sidecar.process.peak_mib()})

    def judged(name: str, values: list[list[float]], base: list[float], bound: float) -> list[str]:
        verdict = at_most(run, name, ratios(values[-1], base), bound)
        return [name, *(spread(each) if each else "" for each in values), *verdict[1:]]

    small, large = jobs
    bounds = {name: NOISE if name == OTHER_CYCLE else 10 * NOISE for name in small}
    rows = [judged(name, [[], [small[name]], [large[name]]], [small[name]], bounds[name]) for name in small]

    rounds, parallel, serial = run.pick((5, 10_000, 1000), (1, 64, 20))
    targets = [sidecar.reads() for sidecar in sidecars]
    for target in targets:
        target.flood(serial)
    os.sync()
    reads: dict[str, list[list[float]]] = defaultdict(lambda: [[], [], []])
    for index in interleaved(range(3), rounds):
        reads["Another read: CPU (µs)"][index].append(targets[index].flood(parallel).cpu_micros)
        reads["Another read: p50 on one core (µs)"][index].append(targets[index].pinned_p50_micros(serial))
    rows += [judged(name, values, values[0], NOISE) for name, values in reads.items()]
    headings = ["", "None", f"{usual:,}", f"{usual * 10:,}", "Last over first", "Target", "Result"]
    table(unit, headings, rows)


def tools(run: Run) -> None:
    def job(count: int) -> Job:
        lines = [f"  tool_{n}: {{level: confirm, reason: changes thing {n}}}" for n in range(count)]
        sidecar = Sidecar(run, policy(tools="\n".join(lines)))
        start = start_millis(run, sidecar)
        sidecar.check(f"tool_{count - 1}", "{}", "AWAITING_APPROVAL")
        return sidecar, {START: start}

    compare(run, "Tools", run.pick(1000, 10), job)


def rules(run: Run) -> None:
    """Each has a condition, and is for other tools: half by name, and half by a glob."""

    def job(count: int) -> Job:
        lines = [
            f"  - {{name: r{n}, tools: ['service{n}_{'*' if n % 2 else 'get'}'], when: args.n == {n}, effect: deny}}"
            for n in range(count)
        ]
        tool = f"service{count - 1}_get"
        sidecar = Sidecar(run, policy(tools=f"  {tool}: {{level: read}}", rules="\n".join(lines)))
        start = start_millis(run, sidecar)
        sidecar.check(tool, json.dumps({"n": count - 1}), "RULE_DENIED")
        return sidecar, {START: start}

    compare(run, "Rules", run.pick(100, 4), job)


def approvals(run: Run) -> None:
    """All are of one requester and conversation, which is the worst case for an index. The peak is since a restart."""

    def count_open(sidecar: Sidecar, expected: int) -> None:
        found, token = 0, ""
        while True:
            page = sidecar.call("ListApprovals", "approver", page_size=1000, page_token=token)
            found += len(page.approvals)
            if not (token := page.next_page_token):
                return ensure(found == expected, f"{found} approvals are open, of {expected}")

    def job(count: int) -> Job:
        sidecar = Sidecar(run, policy(more="approvals: {max_pending: 1000000, max_raised: 1TiB, pending_for: 2h}"))
        before = sidecar.process.cpu_seconds()
        figures = {"Raising them all (ms)": millis(lambda: in_parallel(sidecar.hold, count))}
        figures["Raising them all: sidecar CPU (ms)"] = (sidecar.process.cpu_seconds() - before) * 1000
        figures["RSS once raised (MiB)"] = sidecar.process.rss_mib()
        figures["Listing them all (ms)"] = millis(lambda: count_open(sidecar, count))
        figures[OTHER_CYCLE] = median(millis(sidecar.cycle) for _ in range(run.pick(50, 2)))
        figures[START] = sidecar.restart()
        figures["store/ (MiB)"] = disk_bytes(sidecar.state / "store") / 2**20
        return sidecar, figures

    compare(run, "Open approvals", run.pick(10_000, 10), job)


def watchers(run: Run) -> None:
    """Every watcher is sent every change, fifty to a connection. They stay connected while the reads are measured."""

    def job(count: int) -> Job:
        sidecar = Sidecar(run)
        streams: list[Any] = []
        for index in range(count):
            if index % 50 == 0:
                channel = run.enter_context(rpc.connect(sidecar.socket))
            token = sidecar.tokens["approver"]
            streams.append(rpc.call(channel, "WatchApprovals", token, filter={"conversation": CONVERSATION}))
        run.callback(streams.clear)

        def tell_all() -> None:
            approval_id = sidecar.hold()
            ensure(all(next(stream).approval.id == approval_id for stream in streams), "a watcher missed a change")

        # Once this is through, every stream is open.
        tell_all()
        changes, before = run.pick(20, 2), sidecar.process.cpu_seconds()
        took = median(millis(tell_all) for _ in range(changes))
        cpu = (sidecar.process.cpu_seconds() - before) * 1000 / changes
        return sidecar, {"A change reaches all, read by one client (ms)": took, "A change: sidecar CPU (ms)": cpu}

    compare(run, "Watchers", run.pick(100, 6), job)


def arguments(run: Run) -> None:
    def job(kib: int) -> Job:
        sidecar, args = Sidecar(run), large_args_json(kib * 1024)
        reads = sidecar.reads(args)
        p50 = reads.p50_micros(run.pick(50, 2)) / 1000
        sidecar.ensure_logged(reads.sent)
        cycle = median(millis(lambda: sidecar.cycle(f'{{"call": {new_call()}, {args[1:]}')) for _ in range(3))
        return sidecar, {"A read check with them: p50 (ms)": p50, "A whole cycle with them (ms)": cycle}

    compare(run, "KiB of arguments", run.pick(100, 2), job)


def journal(run: Run, usual: int) -> None:
    """Retention is set so that every event stays: about 1 GB a million. The peak is since a restart."""

    def job(count: int) -> Job:
        sidecar = Sidecar(run, policy(more="audit: {max_size: 64GiB}"))
        reads = sidecar.reads()
        figures = {"Writing them all (s)": count / reads.flood(count).per_second}
        figures["Peak RSS once written (MiB)"] = sidecar.process.peak_mib()
        sidecar.ensure_logged(reads.sent)
        figures["audit/ (MiB)"] = disk_bytes(sidecar.state / "audit") / 2**20
        os.sync()
        return sidecar, figures | {START: start_millis(run, sidecar)}

    compare(run, "Events", usual, job)


def events(run: Run) -> None:
    journal(run, run.pick(100_000, 100))


def ten_million(run: Run) -> None:
    journal(run, run.pick(1_000_000, 100))
