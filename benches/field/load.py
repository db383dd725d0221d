"""Load from h2load, which sends one request over and over.

h2load shows no answers, and takes a gRPC error for HTTP 200. So each run must bring back exactly as many bytes as that
many copies of an answer that was checked beforehand, and the callers count the allows in the server's log.
"""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .figures import percentile
from .process import Process
from .run import ensure

GRPC = ("-H", "content-type: application/grpc", "-H", "te: trailers")
IN_FLIGHT = 64


def grpc_frame(message: bytes) -> bytes:
    return b"\0" + len(message).to_bytes(4, "big") + message


@dataclass
class Result:
    per_second: float
    cpu_micros: float
    latencies_micros: list[float]


@dataclass
class Target:
    process: Process
    socket: Path
    path: str
    body: bytes
    answer_bytes: int
    is_grpc: bool = True
    sent: int = 0

    def _send(self, count: int, *flags: str, timed: bool = True, prefix: tuple[str, ...] = ()) -> Result:
        body, times = self.process.log.with_name("request"), self.socket.with_name("times")
        body.write_bytes(self.body)
        times.unlink(missing_ok=True)
        argv = [*prefix, "h2load", f"-n{count}", f"-d{body}", f"-Bunix:{self.socket}", "-N60", *flags]
        argv += GRPC if self.is_grpc else ["--h1", "-H", "content-type: application/json"]
        argv += [f"--log-file={times}"] if timed else []
        before = self.process.cpu_seconds()
        output = subprocess.check_output([*argv, f"http://localhost{self.path}"], text=True)
        cpu = self.process.cpu_seconds() - before

        whole = f"status codes: {count} 2xx" in output and f"({count * self.answer_bytes}) data" in output
        ensure(whole, f"expected {count} answers of {self.answer_bytes} bytes from {self.path}:\n{output}")
        self.sent += count
        latencies = [float(line.split()[2]) for line in times.read_text().splitlines()] if timed else []
        return Result(float(re.findall(r"([\d.]+) req/s", output)[0]), cpu * 1e6 / count, latencies)

    def flood(self, count: int) -> Result:
        """64 in flight: as streams of one HTTP/2 connection, or as HTTP/1.1 connections."""
        return self._send(max(count, IN_FLIGHT), f"-{'m' if self.is_grpc else 'c'}{IN_FLIGHT}", timed=False)

    def p50_micros(self, count: int) -> float:
        """One in flight."""
        return percentile(self._send(count).latencies_micros, 0.5)

    def pinned_p50_micros(self, count: int) -> float:
        """With the client and the server on one core, which leaves out the time that an idle core takes to wake."""
        cores = os.sched_getaffinity(0)
        self.process.confine({max(cores)})
        result = self._send(count, prefix=("taskset", "-c", str(max(cores))))
        self.process.confine(cores)
        return percentile(result.latencies_micros, 0.5)

    def paced(self, per_second: int, seconds: float) -> Result:
        """A fixed rate, which does not wait for answers until 1,280 are outstanding.

        `--rps` sends a client's share in one burst every 10 ms, and a timing script drifts below its rate. So ten
        clients start a millisecond apart, and 5,000 a second is five or ten requests on each tick of its clock.
        """
        flags = ["-c10", "-r1", "--rate-period=1ms", f"--rps={per_second // 10}", "-m128"]
        return self._send(round(per_second * seconds), *flags)
