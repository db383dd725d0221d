"""How long a freeze takes to commit under the loads that could keep it waiting.

Each freeze is of a tool that the load does not use, so that the load goes on.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import median
from urllib.parse import urlsplit

import grpc

from .cycle import postgres
from .figures import number, table
from .growth import millis
from .run import Run
from .sidecar import SERIALS, Sidecar, in_parallel, new_call
from .workload import ALICE, CONVERSATION, policy

ALONE = "  - {name: alone, tools: [scale], effect: unattended}"


def limited_to(calls: int) -> str:
    return policy(rules=f"{ALONE}\n  - {{name: most, effect: limit, limit: {{calls: {calls}, per: 1h}}}}")


@contextmanager
def load(jobs: Sequence[Callable[[], object]]) -> Iterator[None]:
    """Repeats each job on a thread of its own. A sidecar may refuse some of them."""
    ended = threading.Event()

    def repeat(job: Callable[[], object]) -> None:
        while not ended.is_set():
            with suppress(grpc.RpcError):
                job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(repeat, job) for job in jobs]
        try:
            time.sleep(1)
            yield
        finally:
            ended.set()
        for each in running:
            each.result()


def freezes(run: Run, name: str, sidecars: Sequence[Sidecar]) -> list[str]:
    times, failed, count = [], 0, run.pick(20, 2)
    for turn in range(count):
        began = time.perf_counter()
        try:
            sidecars[turn % len(sidecars)].call("CreateFreeze", "admin", freeze={"note": "bench", "tool": "other"})
        except grpc.RpcError:
            failed += 1
        times.append((time.perf_counter() - began) * 1000)
        time.sleep(0.2)
    return [name, number(median(times)), number(max(times)), f"{failed} of {count}"]


def scale(sidecar: Sidecar) -> Callable[[], object]:
    return lambda: sidecar.call("CheckTool", "agent", tool="scale", subject=ALICE, conversation=CONVERSATION)


def claims(run: Run) -> tuple[list[str], list[str]]:
    sidecar = Sidecar(run, policy(more="approvals: {valid_for: 2h}"))

    def answer() -> None:
        held = sidecar.check("scale", new_call(), "AWAITING_APPROVAL", conversation=f"theirs/{next(SERIALS)}")
        sidecar.approve(held.approval.id)

    def claim() -> None:
        sidecar.call("ClaimAnswers", "agent", conversation_prefix="ours/", lease={"seconds": 60})

    costs = []
    for more in run.pick([500, 4500], [5, 45]):
        in_parallel(answer, more)
        costs.append(number(median(millis(claim) for _ in range(50))))
    with load([claim] * run.pick(300, 4)):
        row = freezes(run, "300 claims at once, over 5,000 answers", [sidecar])
    return row, ["A claim that finds nothing, among 500 and 5,000 answers", *costs]


def limits(run: Run) -> tuple[list[str], list[str]]:
    costs = []
    for calls in run.pick([1000, 10_000], [10, 100]):
        sidecar = Sidecar(run, limited_to(calls))
        in_parallel(scale(sidecar), calls)
        sidecar.check("scale", "{}", "RATE_LIMITED")
        costs.append(number(median(millis(scale(sidecar)) for _ in range(50))))
    with load([scale(sidecar)] * run.pick(500, 4)):
        row = freezes(run, "500 calls at once, against a full window of 10,000", [sidecar])
    return row, ["A call against a full window of 1,000 and 10,000", *costs]


@contextmanager
def delayed(url: str, seconds_each_way: float) -> Iterator[str]:
    """The same database, through a proxy that holds everything back."""
    port, loop = urlsplit(url).port, asyncio.new_event_loop()

    async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                loop.call_later(seconds_each_way, writer.write, data)
        loop.call_later(seconds_each_way, writer.close)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, requests), pipe(answers, writer))

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield url.replace(f":{port}/", f":{server.sockets[0].getsockname()[1]}/")
    finally:
        loop.call_soon_threadsafe(server.close)


def fleet(run: Run) -> list[str]:
    store = run.enter_context(delayed(run.enter_context(postgres()), 0.010))
    sidecars = [Sidecar(run, policy(rules=ALONE), store) for _ in range(run.pick(24, 2))]
    with load([scale(sidecar) for sidecar in sidecars] * 4):
        return freezes(run, "24 busy sidecars, a round trip of 20 ms from the database", sidecars)


def measure(run: Run) -> None:
    (claimed, claim_costs), (limited, limit_costs) = claims(run), limits(run)
    table("A freeze under load", ["Load", "Median (ms)", "Slowest (ms)", "Failed"], [claimed, limited, fleet(run)])
    table("One call, by a Python client", ["", "Smaller (ms)", "Larger (ms)"], [claim_costs, limit_costs])
