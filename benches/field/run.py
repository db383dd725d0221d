"""One part's settings, and the folders and processes that end with it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
BENCH = ROOT / "target/bench"
T = TypeVar("T")


def ensure(holds: bool, complaint: str) -> None:
    if not holds:
        raise RuntimeError(complaint)


def interleaved(items: Sequence[T], rounds: int) -> Iterator[T]:
    """Each item once a round, starting one further on each time, so that none is always first."""
    for start in range(rounds):
        for step in range(len(items)):
            yield items[(start + step) % len(items)]


class Run(ExitStack):
    def __init__(self, quick: bool, minutes: float) -> None:
        super().__init__()
        self.quick, self.minutes = quick, minutes

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def folder(self) -> Path:
        """On the build's disk, since the system's temporary folder may be in memory."""
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=BENCH)))

    def socket(self) -> Path:
        """Elsewhere, since a socket's path must be short."""
        return Path(self.enter_context(tempfile.TemporaryDirectory())) / "socket"

    def verdict(self, met: bool) -> str:
        return "(quick)" if self.quick else "met" if met else "MISSED"
