"""Times a guarded read against a bare grpcio CheckTool call, on the socket of the binary at SAYSO_BIN.

The two take turns call by call, so that noise meets both alike. Each bare call builds the same request from the same
arguments, with no check of its own.
"""

import argparse
import asyncio
import json
import statistics
import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from sayso import _wire as pb
from sayso import acting_for, read_only
from sayso.testing import Sidecar

TARGET = 1.3
WARM_UP = 300
SUBJECT, CONVERSATION = "alice@example.com", "thread-1"
METHOD = ("/sayso.v1.GateService/CheckTool", pb.CheckToolRequest.SerializeToString, pb.CheckToolResponse.FromString)
OPTIONS = [("grpc.default_authority", "localhost")]


@read_only
def list_pods(namespace: str, selector: str, limit: int = 50) -> None:
    """Does nothing, so that the guard is all that is timed."""


@read_only
async def alist_pods(namespace: str, selector: str, limit: int = 50) -> None:
    """The same, for asyncio."""


def request() -> pb.CheckToolRequest:
    return pb.CheckToolRequest(
        tool="list_pods",
        args_json=json.dumps({"namespace": "web", "selector": "app=shop", "limit": 50}),
        subject=SUBJECT,
        conversation=CONVERSATION,
        declared=pb.ToolMetadata(level=pb.LEVEL_READ),
    )


async def compare(name: str, calls: int, *rivals: Callable[[], Awaitable[Any] | object], awaited: bool) -> None:
    times: list[list[int]] = [[], []]
    for turn in range(WARM_UP + calls):
        for side in (0, 1) if turn % 2 else (1, 0):
            start = time.perf_counter_ns()
            result: Any = rivals[side]()
            if awaited:
                await result
            times[side].append(time.perf_counter_ns() - start)
    bare, guarded = (statistics.median(each[WARM_UP:]) / 1000 for each in times)
    verdict = "within" if guarded <= TARGET * bare else "OVER"
    print(f"{name:5}  bare {bare:4.0f} us  guarded {guarded:4.0f} us  {guarded / bare:.2f} times, {verdict} {TARGET}")


async def measure(sidecar: Sidecar, calls: int) -> None:
    guarded = sidecar.client.guard(list_pods)
    with grpc.insecure_channel(sidecar.address, OPTIONS) as channel:
        check = channel.unary_unary(*METHOD)
        await compare("sync", calls, lambda: check(request()), lambda: guarded("web", "app=shop"), awaited=False)

    aguarded = sidecar.client.guard(alist_pods, name="list_pods")
    async with grpc.aio.insecure_channel(sidecar.address, OPTIONS) as achannel:
        acheck = achannel.unary_unary(*METHOD)
        await compare("async", calls, lambda: acheck(request()), lambda: aguarded("web", "app=shop"), awaited=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5000, help="of each kind; the medians are printed")
    calls = parser.parse_args().calls
    with Sidecar() as sidecar, acting_for(SUBJECT, conversation=CONVERSATION):
        asyncio.run(measure(sidecar, calls))
