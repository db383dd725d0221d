"""Approvals that come and go in the background."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .sidecar import Sidecar


@contextmanager
def cycling(sidecar: Sidecar, per_second: float) -> Iterator[Callable[[], int]]:
    """Holds, approves and spends one call after another, on a fixed schedule. Gives a count of those done so far."""
    stop, done = threading.Event(), 0

    def work() -> None:
        nonlocal done
        began = time.monotonic()
        while not stop.wait(began + done / per_second - time.monotonic()):
            sidecar.cycle()
            done += 1

    def count() -> int:
        if worker.done():
            worker.result()
        return done

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(work)
        try:
            yield count
        finally:
            stop.set()
        worker.result()
