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
from sayso._context import Permit, sealed
from sayso._endpoint import Credential
from sayso._errors import ApprovalRequired, Denied, SidecarError
from sayso._types import Approval, approval_from
from sayso._watch import LOOK_EVERY, PASSING, Watch

log = logging.getLogger("sayso")


class Gate:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def check(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"", wait: float = 0) -> Permit:
        """Returns on ALLOW alone, having spent any approval. A held call waits up to `wait` seconds."""
        response = self.connection.call(call.request(approval_id, resume_state), pb.CheckToolResponse)
        if wait and response.verdict == pb.VERDICT_APPROVAL_REQUIRED and response.approval.id:
            self.wait(response.approval.id, wait)
            return self.check(call, approval_id=response.approval.id)
        return _permit(call, response)

    async def acheck(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"", wait: float = 0) -> Permit:
        response = await self.connection.acall(await call.arequest(approval_id, resume_state), pb.CheckToolResponse)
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
        return self.connection.call(request, pb.CheckToolResponse).verdict == pb.VERDICT_APPROVAL_REQUIRED

    async def awould_hold(self, call: Call) -> bool:
        request = await call.arequest("", b"")
        request.mode = pb.MODE_EXPLAIN
        return (await self.connection.acall(request, pb.CheckToolResponse)).verdict == pb.VERDICT_APPROVAL_REQUIRED

    def prepare(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"") -> Approval | None:
        """Spends nothing. Returns the pending approval, or None if a check would allow the call. Raises Denied."""
        request = call.request(approval_id, resume_state)
        request.mode = pb.MODE_PREPARE
        return _pending(self.connection.call(request, pb.CheckToolResponse))

    async def aprepare(self, call: Call, *, approval_id: str = "", resume_state: bytes = b"") -> Approval | None:
        request = await call.arequest(approval_id, resume_state)
        request.mode = pb.MODE_PREPARE
        return _pending(await self.connection.acall(request, pb.CheckToolResponse))

    async def aprepare_any(self, call: Call) -> Approval | None:
        """As `aprepare`, but it also returns the approval that a check would spend."""
        request = await call.arequest("", b"")
        request.mode = pb.MODE_PREPARE
        response = await self.connection.acall(request, pb.CheckToolResponse)
        return _pending(response) or (approval_from(response.approval) if response.HasField("approval") else None)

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
        """Reports once, if it is this side's to report. The tool has run, so an error here is only logged."""
        if request := _result(permit, failure):
            with _logged(permit):
                self.connection.call(request, pb.ReportResultResponse, credential)

    async def areport(self, permit: Permit, *, failure: str | None = None, credential: Credential = "agent") -> None:
        if request := _result(permit, failure):
            with _logged(permit):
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
    expect(pb.VERDICT_ALLOW, response)
    if call.identity.answers and response.approval.id:
        call.identity.spent.add(response.approval.id)
    return Permit(call.tool, call.args_json, response.decision_id, response.grant)


def _pending(response: pb.CheckToolResponse) -> Approval | None:
    try:
        expect(pb.VERDICT_WOULD_ALLOW, response)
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
    if permit.settled or not permit.grant:
        return None
    permit.settled = True
    return pb.ReportResultRequest(decision_id=permit.decision_id, succeeded=failure is None, summary=failure)


def _passed(deadline: float) -> bool:
    return not time.monotonic() < deadline


@contextmanager
def _logged(permit: Permit) -> Iterator[None]:
    try:
        yield
    except SidecarError as error:
        log.warning("the result of `%s` (%s) was not recorded: %s", permit.tool, permit.decision_id, error)


@contextmanager
def _patient(deadline: float) -> Iterator[None]:
    try:
        yield
    except SidecarError as error:
        if error.code not in PASSING or _passed(deadline):
            raise
