"""Hints that approvals have changed. A listener also looks now and then, so a lost hint only costs time."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import grpc

from sayso import _wire as pb
from sayso._connection import Connection
from sayso._errors import SidecarError

LOOK_EVERY = 1.0
"""Seconds between looks while no hint comes."""
PASSING = ("unavailable", "deadline_exceeded", "cancelled", "aborted")
"""The codes of a sidecar that is restarting or busy."""


class Watch:
    """Calls `wake` from a thread of its own on each change, across restarts of the sidecar."""

    def __init__(self, connection: Connection, which: pb.ApprovalFilter, wake: Callable[[], None]) -> None:
        self._connection, self._wake = connection, wake
        self._request = pb.WatchApprovalsRequest(filter=which)
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._stream: Any = None
        threading.Thread(target=self._run, name="sayso-watch", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._stream:
                self._stream.cancel()

    def _run(self) -> None:
        while True:
            # The listener's own looks meet the same errors, and report them. A closed channel is a ValueError.
            with suppress(grpc.RpcError, SidecarError, ValueError), ExitStack() as stack:
                with self._lock:
                    if self._closed.is_set():
                        return
                    self._stream = stack.enter_context(self._connection.stream(self._request))
                for _ in self._stream:
                    self._wake()
            self._closed.wait(LOOK_EVERY)
