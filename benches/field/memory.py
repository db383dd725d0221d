"""Peak memory under five requests at once, each with 4 MiB of arguments in a shape that is costly to hold."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import rpc
from .figures import TARGET_HEADINGS, at_most, table
from .run import Run, ensure
from .sidecar import Sidecar
from .workload import ALICE, CONVERSATION

POLICY = f"""version: 1
roles: {{admin: [{ALICE}]}}
tools: {{sift: {{level: read}}}}
rules:
  - {{name: sift, tools: [sift], when: 'size(args.items.filter(item, true)) > 0', effect: deny}}
"""
# The key that holds the list, and one item of it.
SHAPES = {
    "Nested lists": ("items", "[" * 98 + "]" * 98),
    "Digits": ("items", "0"),
    "Empty lists": ("items", "[]"),
    "Nested objects": ("items", '{"":' * 98 + "0" + "}" * 98),
    "Numbers that grow when canonical": ("items", "1e20"),
    "Short secrets": ("password", "1234"),
    "Escaped text": ("items", r'"\n"'),
}


def arguments(key: str, item: str, size: int) -> str:
    return f'{{"token":"abcd","{key}":[{",".join([item] * ((size - 40) // (len(item) + 1)))}]}}'


def requests(sidecar: Sidecar, args: str, size: int) -> list[Callable[[], int]]:
    """Each returns its verdict."""
    preview = {"before": "a" * (size // 8), "after": "b" * (size // 8)}
    check: dict[str, Any] = {"args_json": args, "subject": ALICE, "preview": preview}
    check |= {"conversation": CONVERSATION, "resume_state": b"c" * (size // 4)}
    return [
        lambda: sidecar.call("CheckTool", "agent", tool="unknown", **check).verdict,
        lambda: sidecar.call("CheckTool", "agent", tool="sift", **check).verdict,
        lambda: sidecar.call("ExplainCheck", "admin", check={"tool": "sift", **check}).check.verdict,
        lambda: sidecar.call("ExplainCheck", "admin", check={"tool": "unknown", **check}).check.verdict,
        lambda: sidecar.call("RedeemGrant", "executor", grant="forged", tool="sift", args_json=args).verdict,
    ]


def measure(run: Run) -> None:
    size = run.pick(4 << 20, 300 << 10)
    # One sidecar takes every shape in turn, since what the allocator keeps from one adds to the next.
    sidecar, rows = Sidecar(run, POLICY), []
    for name, (key, item) in SHAPES.items():
        with ThreadPoolExecutor(5) as pool:
            verdicts = set(pool.map(lambda send: send(), requests(sidecar, arguments(key, item, size), size)))
        ensure(verdicts == {rpc.ENUM["VERDICT_DENY"]}, f"{name} got the verdicts {verdicts}")
        rows.append(at_most(run, name, [sidecar.process.peak_mib()], 200))
    table("Peak memory so far (MiB), under five of the largest requests at once", TARGET_HEADINGS, rows)
