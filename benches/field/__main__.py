"""Chooses the parts to run. Each prints Markdown, and raises if an answer or a log is wrong."""

import argparse
import signal
import sys
import time
from collections.abc import Callable

from . import churn, counts, cycle, freeze, growth, history, kinds, memory, million, speed, tail
from .run import Run

SUITES: dict[str, dict[str, Callable[[Run], None]]] = {
    "peers": {"speed": speed.measure, "tail": tail.measure, "million": million.measure, "cycle": cycle.measure},
    "checks": {"kinds": kinds.measure, "counts": counts.measure},
    "growth": {
        "tools": growth.tools,
        "rules": growth.rules,
        "approvals": growth.approvals,
        "watchers": growth.watchers,
        "arguments": growth.arguments,
        "memory": memory.measure,
        "events": growth.events,
        "freeze": freeze.measure,
        "ten-million": growth.ten_million,
        "churn": churn.measure,
    },
    "history": {"history": history.measure},
}
ONLY_BY_NAME = {"ten-million", "churn"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("parts", nargs="*", default=[])
    parser.add_argument("--quick", action="store_true", help="a smoke run, whose figures mean nothing")
    parser.add_argument("--minutes", type=float, default=60, help="how long churn lasts (default: 60)")
    args = parser.parse_intermixed_args()
    suite = SUITES[args.suite]
    if unknown := set(args.parts) - set(suite):
        parser.error(f"{args.suite} has no part {min(unknown)}; it has {', '.join(suite)}")
    if args.minutes <= 0:
        parser.error("--minutes must be above zero")

    # Unwinding is what stops the servers and removes their folders.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    for name in args.parts or [name for name in suite if name not in ONLY_BY_NAME]:
        began = time.monotonic()
        with Run(args.quick, args.minutes) as run:
            suite[name](run)
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)


main()
