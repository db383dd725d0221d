"""A server's process, and what Linux knows about it."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .run import Run, ensure

PATIENCE_SECONDS = 120


def listens(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


def count_lines(text: str, files: Iterable[Path]) -> int:
    found = subprocess.run(["zgrep", "-chF", text, *files], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    ensure(found.returncode in (0, 1), found.stderr)
    return sum(map(int, found.stdout.split()))


def disk_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


class Process:
    def __init__(self, run: Run, folder: Path, argv: Sequence[str | Path], env: Mapping[str, str] = {}) -> None:
        self.log = folder / "output.log"
        with self.log.open("wb") as log:
            self.child = subprocess.Popen(argv, cwd=folder, env={"HOME": str(folder), **env}, stdout=log, stderr=log)
        run.callback(self.child.wait)
        run.callback(self.child.kill)

    def until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not ready():
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.child.args!r} did not get ready:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.0002)

    def stop(self) -> None:
        self.child.terminate()
        status = self.child.wait(PATIENCE_SECONDS)
        ensure(status == 0, f"{self.child.args!r} ended with status {status}")

    def cpu_seconds(self) -> float:
        """User and system time of all its threads. The clock is clock_getcpuclockid(3)'s, which Python lacks."""
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def rss_mib(self) -> float:
        return self._status_mib("VmRSS:")

    def peak_mib(self) -> float:
        return self._status_mib("VmHWM:")

    def _status_mib(self, key: str) -> float:
        words = Path(f"/proc/{self.child.pid}/status").read_text().split()
        return int(words[words.index(key) + 1]) / 1024

    def confine(self, cores: set[int]) -> None:
        for thread in Path(f"/proc/{self.child.pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)
