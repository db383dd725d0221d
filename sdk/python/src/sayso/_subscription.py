"""Calls a host with each conversation's answers, under a lease that keeps other hosts away."""

import contextvars
import inspect
import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta

from sayso import _wire as pb
from sayso._context import resuming, setbacks
from sayso._errors import SaysoError, SidecarError
from sayso._gate import Gate
from sayso._types import Answers, approval_from
from sayso._watch import LOOK_EVERY, PASSING, Watch

log = logging.getLogger("sayso")


class Subscription:
    """Listens from the moment that it is made. Threads keep the leases, so a busy event loop cannot lose one."""

    def __init__(
        self,
        gate: Gate,
        handler: Callable[[Answers], object],
        token_for: Callable[[str], str | None] | None,
        prefix: str,
        lease: float,
        all_answered: bool,
        concurrency: int,
    ) -> None:
        if not 1 <= lease <= 3600:
            raise ValueError("lease must be from 1 to 3600 seconds")
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        self._gate, self._connection = gate, gate.connection
        self._handler, self._token_for, self._lease = handler, token_for, lease
        self._request = pb.ClaimAnswersRequest(conversation_prefix=prefix, all_answered=all_answered)
        self._request.lease.FromTimedelta(timedelta(seconds=lease))
        self._context = contextvars.copy_context()
        self._slots = threading.Semaphore(concurrency)
        self._workers: list[threading.Thread] = []
        self._changed, self._closed = threading.Event(), threading.Event()
        self._last_error = ""
        self._listener = _start(self._listen)

    def close(self) -> None:
        """Claims no more, and waits for the handlers that are running."""
        self._closed.set()
        self._changed.set()
        self._listener.join()
        for worker in self._workers:
            worker.join()

    def _listen(self) -> None:
        which = pb.ApprovalFilter(conversation_prefix=self._request.conversation_prefix)
        with closing(Watch(self._connection, which, self._changed.set)):
            while True:
                self._changed.clear()
                if self._closed.is_set():
                    return
                if self._slots.acquire(blocking=False):
                    if claim := self._claim():
                        self._workers = [worker for worker in self._workers if worker.is_alive()]
                        self._workers.append(_start(self._context.copy().run, self._work, claim))
                        continue
                    self._slots.release()
                self._changed.wait(LOOK_EVERY)

    def _claim(self) -> pb.ClaimAnswersResponse | None:
        try:
            claim = self._connection.call(self._request, pb.ClaimAnswersResponse)
        except SidecarError as error:
            if error.code != self._last_error:
                log.warning("cannot look for answers, and will keep trying: %s", error)
            self._last_error = error.code
            return None
        self._last_error = ""
        return claim if claim.claim_id else None

    def _work(self, claim: pb.ClaimAnswersResponse) -> None:
        done = threading.Event()
        renewer = _start(self._renew, claim, done)
        try:
            try:
                self._resume(Answers(claim.conversation, tuple(map(approval_from, claim.approvals))))
            finally:
                done.set()
                renewer.join()
            self._finish(claim)
        except Exception:
            log.exception("resuming %r failed; its answers return once the lease lapses", claim.conversation)
        finally:
            self._slots.release()
            self._changed.set()

    def _resume(self, answers: Answers) -> None:
        """Raises if the answers should be offered again."""
        failed: list[SaysoError] = []
        setbacks.set(failed)  # Each claim has a context of its own.
        with resuming(answers.approvals, self._token_for):
            result = self._handler(answers)
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError("an async handler needs AsyncClient.subscribe")
        # An approval expires, so this ends even if the cause stays.
        ids = (approval.changed_to_id or approval.id for approval in answers.approvals)
        if failed and any(self._gate.get(approval_id).state == "approved" for approval_id in ids):
            raise SaysoError(f"an approved call has not run, and a check failed: {failed[0]}")

    def _renew(self, claim: pb.ClaimAnswersResponse, done: threading.Event) -> None:
        request = pb.RenewClaimRequest(claim_id=claim.claim_id, lease=self._request.lease)
        while not done.wait(self._lease / 4):
            try:
                self._connection.call(request, pb.RenewClaimResponse)
            except SidecarError as error:
                log.warning("the lease on %r was not renewed: %s", claim.conversation, error)
                if error.code == "failed_precondition":
                    return

    def _finish(self, claim: pb.ClaimAnswersResponse) -> None:
        deadline = time.monotonic() + self._lease
        while True:
            try:
                self._connection.call(pb.FinishClaimRequest(claim_id=claim.claim_id), pb.FinishClaimResponse)
                return
            except SidecarError as error:
                if error.code not in PASSING or time.monotonic() > deadline:
                    log.warning("%r was resumed, but may be offered again: %s", claim.conversation, error)
                    return
            time.sleep(0.2)


def _start(target: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="sayso-subscription", daemon=True)
    thread.start()
    return thread
