"""The agent's side of the API: check, wait, run and report. Each `a...` method is the async form of its namesake."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress

from sayso import _wire as pb
from sayso._call import Call, expect
from sayso._connection import Connection, waker
from sayso._context import Permit, sealed, setbacks
from sayso._endpoint import Credential
from sayso._errors import ApprovalRequired, Denied, ResultWithheld, SaysoError, SidecarError, is_setback
from sayso._results import IsFailure, says_it_failed
from sayso._types import Approval, approval_from
from sayso._watch import LOOK_EVERY, PASSING, Watch

log = logging.getLogger("sayso")
# The result itself stays out of the audit log, since it may hold a secret.
RETURNED_AN_ERROR = "returned an error"


class Gate:
    def __init__(self, connection: Connection, is_failure: IsFailure | None = None) -> None:
        self.connection = connection
        self._is_failure = is_failure

    def check(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"", wait: float = 0) -> Permit:
        """Returns on ALLOW alone, having spent any approval. A held call waits up to `wait` seconds."""
        response = self._ask(call.request(approval_id, resume_state))
        if wait and response.verdict == pb.VERDICT_APPROVAL_REQUIRED and response.approval.id:
            self.wait(response.approval.id, wait)
            return self.check(call, approval_id=response.approval.id)
        return _permit(call, response)

    async def acheck(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"", wait: float = 0) -> Permit:
        response = await self._aask(await call.arequest(approval_id, resume_state))
        if wait and response.verdict == pb.VERDICT_APPROVAL_REQUIRED and response.approval.id:
            await self.await_answer(response.approval.id, wait)
            return await self.acheck(call, approval_id=response.approval.id)
        return _permit(call, response)

    def resume(self, call: Call, approval_id: str) -> Permit:
        """Checks a call that may have paused for that approval. If the two no longer match, it asks afresh."""
        with _unless_mismatched(approval_id):
            return self.check(call, approval_id=approval_id)
        return self.check(call)

    async def aresume(self, call: Call, approval_id: str) -> Permit:
        with _unless_mismatched(approval_id):
            return await self.acheck(call, approval_id=approval_id)
        return await self.acheck(call)

    def would_hold(self, call: Call) -> bool:
        """Asks nobody and spends nothing."""
        request = call.request("", b"")
        request.mode = pb.MODE_EXPLAIN
        return self._ask(request).verdict == pb.VERDICT_APPROVAL_REQUIRED

    async def awould_hold(self, call: Call) -> bool:
        request = await call.arequest("", b"")
        request.mode = pb.MODE_EXPLAIN
        return (await self._aask(request)).verdict == pb.VERDICT_APPROVAL_REQUIRED

    def prepare(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"") -> Approval | None:
        """Spends nothing. Returns the pending approval, or None if a check would allow the call. Raises Denied."""
        request = call.request(approval_id, resume_state)
        request.mode = pb.MODE_PREPARE
        return _pending(self._ask(request))

    async def aprepare(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"") -> Approval | None:
        request = await call.arequest(approval_id, resume_state)
        request.mode = pb.MODE_PREPARE
        return _pending(await self._aask(request))

    async def aprepare_any(self, call: Call) -> Approval | None:
        """As `aprepare`, but it also returns the approval that a check would spend."""
        request = await call.arequest("", b"")
        request.mode = pb.MODE_PREPARE
        response = await self._aask(request)
        return _pending(response) or (approval_from(response.approval) if response.HasField("approval") else None)

    def _ask(self, request: pb.CheckToolRequest) -> pb.CheckToolResponse:
        try:
            return self.connection.call(request, pb.CheckToolResponse)
        except SidecarError as error:
            _note(error)
            raise

    async def _aask(self, request: pb.CheckToolRequest) -> pb.CheckToolResponse:
        try:
            return await self.connection.acall(request, pb.CheckToolResponse)
        except SidecarError as error:
            _note(error)
            raise

    def judge(self, permit: Permit, result: object) -> None:
        """Inside `running`: has the call reported as a failure, if what the tool returned is one."""
        if not permit.owes_result:
            return
        try:
            if says_it_failed(result) or (self._is_failure and self._is_failure(permit.tool, result)):
                permit.failure = RETURNED_AN_ERROR
        except Exception as error:  # The tool has run, so its caller still gets the result.
            permit.failure = f"its result could not be judged: {type(error).__name__}"
            log.warning("`%s` counts as failed, since %s", permit.tool, permit.failure)

    @contextmanager
    def running(self, permit: Permit) -> Iterator[None]:
        """Wraps the tool's own code: seals the identity, offers the grant, and reports how the block ended."""
        try:
            with sealed(permit):
                yield
        except BaseException as error:
            self.report(permit, failure=type(error).__name__)
            raise
        self.report(permit)

    @asynccontextmanager
    async def arunning(self, permit: Permit) -> AsyncIterator[None]:
        try:
            with sealed(permit):
                yield
        except BaseException as error:
            await self.areport(permit, failure=type(error).__name__)
            raise
        await self.areport(permit)

    def report(self, permit: Permit, *, failure: str | None = None, credential: Credential = "agent") -> None:
        """Reports once, if it is this side's to report. The tool has run, so an error here is only logged.

        The exception is a read whose success a rule needs, which raises ResultWithheld.
        """
        if request := _result(permit, failure):
            with _reporting(permit, request):
                self.connection.call(request, pb.ReportResultResponse, credential)

    async def areport(self, permit: Permit, *, failure: str | None = None, credential: Credential = "agent") -> None:
        if request := _result(permit, failure):
            with _reporting(permit, request):
                await self.connection.acall(request, pb.ReportResultResponse, credential)

    def approvals(self, conversation: str, states: Sequence[pb.ApprovalState] = ()) -> list[Approval]:
        """Oldest first. With no states, the open ones."""
        request = pb.ListApprovalsRequest(filter=pb.ApprovalFilter(conversation=conversation), states=states)
        found: list[Approval] = []
        while True:
            page = self.connection.call(request, pb.ListApprovalsResponse)
            found += map(approval_from, page.approvals)
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    async def aapprovals(self, conversation: str, states: Sequence[pb.ApprovalState] = ()) -> list[Approval]:
        request = pb.ListApprovalsRequest(filter=pb.ApprovalFilter(conversation=conversation), states=states)
        found: list[Approval] = []
        while True:
            page = await self.connection.acall(request, pb.ListApprovalsResponse)
            found += map(approval_from, page.approvals)
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    def get(self, approval_id: str) -> Approval:
        request = pb.GetApprovalRequest(approval_id=approval_id)
        return approval_from(self.connection.call(request, pb.GetApprovalResponse).approval)

    async def aget(self, approval_id: str) -> Approval:
        request = pb.GetApprovalRequest(approval_id=approval_id)
        return approval_from((await self.connection.acall(request, pb.GetApprovalResponse)).approval)

    def cancel(self, approval_id: str) -> Approval:
        request = pb.CancelApprovalRequest(approval_id=approval_id)
        return approval_from(self.connection.call(request, pb.CancelApprovalResponse).approval)

    async def acancel(self, approval_id: str) -> Approval:
        request = pb.CancelApprovalRequest(approval_id=approval_id)
        return approval_from((await self.connection.acall(request, pb.CancelApprovalResponse)).approval)

    def wait(self, approval_id: str, seconds: float) -> Approval:
        """Returns the approval once it is no longer pending, or as it is when the time is up."""
        deadline, changed = time.monotonic() + seconds, threading.Event()
        with closing(Watch(self.connection, pb.ApprovalFilter(approval_id=approval_id), changed.set)):
            while True:
                changed.clear()
                with _patient(deadline):
                    approval = self.get(approval_id)
                    if approval.state != "pending" or _passed(deadline):
                        return approval
                changed.wait(min(LOOK_EVERY, deadline - time.monotonic()))

    async def await_answer(self, approval_id: str, seconds: float) -> Approval:
        deadline, changed = time.monotonic() + seconds, asyncio.Event()
        with closing(Watch(self.connection, pb.ApprovalFilter(approval_id=approval_id), waker(changed))):
            while True:
                changed.clear()
                with _patient(deadline):
                    approval = await self.aget(approval_id)
                    if approval.state != "pending" or _passed(deadline):
                        return approval
                pause = min(LOOK_EVERY, deadline - time.monotonic())
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), pause)


def _permit(call: Call, response: pb.CheckToolResponse) -> Permit:
    _expect(pb.VERDICT_ALLOW, response)
    call.identity.awaited.discard(response.approval.id)
    if call.identity.answers and response.approval.id:
        call.identity.spent.add(response.approval.id)
    return Permit(call.tool, call.args_json, response.decision_id, response.grant, response.needs_result)


def _expect(verdict: pb.Verdict, response: pb.CheckToolResponse) -> None:
    try:
        expect(verdict, response)
    except SaysoError as error:
        _note(error)
        raise


def _note(error: SaysoError) -> None:
    if (noted := setbacks.get()) is not None and is_setback(error):
        noted.append(error)


def _pending(response: pb.CheckToolResponse) -> Approval | None:
    try:
        _expect(pb.VERDICT_WOULD_ALLOW, response)
    except ApprovalRequired as held:
        return held.approval
    return None


@contextmanager
def _unless_mismatched(approval_id: str) -> Iterator[None]:
    try:
        yield
    except Denied as denied:
        if not approval_id or denied.reason != "approval_mismatch":
            raise


def _result(permit: Permit, failure: str | None) -> pb.ReportResultRequest | None:
    if not permit.owes_result:
        return None
    permit.settled = True
    failure = failure or permit.failure
    return pb.ReportResultRequest(decision_id=permit.decision_id, succeeded=failure is None, summary=failure)


def _passed(deadline: float) -> bool:
    return not time.monotonic() < deadline


@contextmanager
def _reporting(permit: Permit, request: pb.ReportResultRequest) -> Iterator[None]:
    try:
        yield
    except SidecarError as error:
        # Later calls would be judged as if it had not run. A read can safely be made again, and a write cannot.
        if request.succeeded and not permit.grant:
            message = f"what `{permit.tool}` read is withheld, since a rule needs its result recorded: {error}"
            raise ResultWithheld(message, error.code) from None
        log.warning("the result of `%s` (%s) was not recorded: %s", permit.tool, permit.decision_id, error)


@contextmanager
def _patient(deadline: float) -> Iterator[None]:
    try:
        yield
    except SidecarError as error:
        if error.code not in PASSING or _passed(deadline):
            raise
