"""The two clients. Either one guards both sync and async functions."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import datetime
from typing import Any, TypeVar, overload

from sayso import _requests as requests
from sayso import _wire as pb
from sayso._arguments import snapshot
from sayso._connection import Connection
from sayso._context import Permit
from sayso._declaration import Decorator
from sayso._endpoint import Options, PathArgument
from sayso._gate import Gate
from sayso._guard import guard
from sayso._subscription import Subscription
from sayso._types import Answers, Approval, Recorded, Redeemed

Function = TypeVar("Function", bound=Callable[..., Any])


class BaseClient:
    def __init__(
        self,
        address: str | None = None,
        *,
        token_file: PathArgument | None = None,
        state_dir: PathArgument | None = None,
        tls: bool | None = None,
        tls_ca: PathArgument | None = None,
        allow_plaintext: bool | None = None,
        timeout: float = 15,
        is_failure: Callable[[str, Any], bool] | None = None,
    ) -> None:
        """Each option defaults to its `SAYSO_*` variable. `timeout` is each request's deadline, in seconds.

        `is_failure` takes a tool's name and what it returned, and says whether that is a failure. It adds to the usual
        signs of one, such as `{"status": "error"}`.
        """
        self._connection = Connection(Options(address, token_file, state_dir, tls, tls_ca, allow_plaintext), timeout)
        self._gate = Gate(self._connection, is_failure)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._connection.endpoint.address!r})"

    @overload
    def guard(
        self, function: Function, /, *, name: str | None = None, wait: float = 0, ignore: Collection[str] = ()
    ) -> Function: ...
    @overload
    def guard(self, /, *, name: str | None = None, wait: float = 0, ignore: Collection[str] = ()) -> Decorator: ...
    def guard(
        self, function: Any = None, /, *, name: str | None = None, wait: float = 0, ignore: Collection[str] = ()
    ) -> Any:
        """Checks each call of a function, and runs it only if the sidecar allows it.

        A held call waits up to `wait` seconds for its answer, then raises ApprovalRequired. One that a person changed
        raises CallChanged. `ignore` names parameters that the host fills in and the model cannot: they are neither
        checked nor shown.
        """
        if function is None:
            return lambda function: guard(self._gate, function, name, wait, ignore)
        return guard(self._gate, function, name, wait, ignore)

    def close(self) -> None:
        """Drops the connection. A later call opens another."""
        self._connection.close()


class Client(BaseClient):
    """A connection to the sidecar, which threads may share."""

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def approvals(self, conversation: str = "") -> list[Approval]:
        """The open approvals, oldest first."""
        return self._gate.approvals(conversation)

    def approval(self, approval_id: str, *, wait: float = 0) -> Approval:
        """One approval, after waiting up to `wait` seconds for its answer."""
        return self._gate.wait(approval_id, wait) if wait else self._gate.get(approval_id)

    def cancel(self, approval_id: str) -> Approval:
        """Withdraws a call that is no longer wanted."""
        return self._gate.cancel(approval_id)

    def record_reply(
        self,
        subject: str,
        conversation: str,
        text: str,
        *,
        sent: datetime,
        shown: Iterable[str] | None = None,
        groups: Iterable[str] = (),
    ) -> Recorded:
        """For frontends: passes on a chat message. With `shown`, it can approve only those approvals."""
        request = requests.reply(subject, conversation, text, sent, shown, groups)
        return requests.recorded(self._connection.call(request, pb.RecordApprovalResponse, "approver"))

    def record_decision(
        self,
        subject: str,
        *approval_ids: str,
        approve: bool,
        message: str = "",
        groups: Iterable[str] = (),
        stand_for: float | None = None,
        stand_calls: int | None = None,
    ) -> Recorded:
        """For frontends: approves or rejects these calls, all of them or none.

        `stand_for` lets each one's `offer` stand for that many seconds, and for `stand_calls` later calls or as many as
        are offered.
        """
        request = requests.decision(subject, approval_ids, approve, message, groups, stand_for, stand_calls)
        return requests.recorded(self._connection.call(request, pb.RecordApprovalResponse, "approver"))

    def record_change(
        self, subject: str, approval_id: str, patch: Mapping[str, Any], *, message: str = "", groups: Iterable[str] = ()
    ) -> Recorded:
        """For frontends: applies a JSON merge patch to a held call's arguments, and approves the changed call."""
        request = requests.change(subject, approval_id, patch, message, groups)
        return requests.recorded(self._connection.call(request, pb.RecordApprovalResponse, "approver"))

    @contextmanager
    def redeem(self, grant: str, tool: str, arguments: Mapping[str, Any]) -> Iterator[Redeemed]:
        """For executors: spends a grant or raises Denied, runs the block, and reports how it ended."""
        request = pb.RedeemGrantRequest(grant=grant, tool=tool, args_json=snapshot(arguments)[1])
        call = requests.redeemed(request, self._connection.call(request, pb.RedeemGrantResponse, "executor"))
        permit = Permit(tool, request.args_json, call.decision_id, grant)
        try:
            yield call
        except BaseException as error:
            self._gate.report(permit, failure=type(error).__name__, credential="executor")
            raise
        self._gate.report(permit, credential="executor")

    @contextmanager
    def subscribe(
        self,
        handler: Callable[[Answers], object],
        *,
        conversation_prefix: str = "",
        lease: float = 30,
        all_answered: bool = False,
        concurrency: int = 8,
        token_for: Callable[[str], str | None] | None = None,
    ) -> Iterator[None]:
        """While the block runs, calls `handler` on a thread with each conversation that has new answers.

        One host gets each. If the handler raises or the host dies, they are offered again after `lease` seconds.
        So are approved calls that did not run because a check found no sidecar or no valid identity.

        `token_for` takes the subject of a requester who was named by a JWT, and returns a fresh one. The handler's
        other calls, such as the one that reaches a sub-agent, then act for them too.
        """
        options = (conversation_prefix, lease, all_answered, concurrency)
        with closing(Subscription(self._gate, handler, token_for, *options)):
            yield


class AsyncClient(BaseClient):
    """`Client` for asyncio, method for method. It is tied to no one event loop."""

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def approvals(self, conversation: str = "") -> list[Approval]:
        return await self._gate.aapprovals(conversation)

    async def approval(self, approval_id: str, *, wait: float = 0) -> Approval:
        return await (self._gate.await_answer(approval_id, wait) if wait else self._gate.aget(approval_id))

    async def cancel(self, approval_id: str) -> Approval:
        return await self._gate.acancel(approval_id)

    async def record_reply(
        self,
        subject: str,
        conversation: str,
        text: str,
        *,
        sent: datetime,
        shown: Iterable[str] | None = None,
        groups: Iterable[str] = (),
    ) -> Recorded:
        request = requests.reply(subject, conversation, text, sent, shown, groups)
        return requests.recorded(await self._connection.acall(request, pb.RecordApprovalResponse, "approver"))

    async def record_decision(
        self,
        subject: str,
        *approval_ids: str,
        approve: bool,
        message: str = "",
        groups: Iterable[str] = (),
        stand_for: float | None = None,
        stand_calls: int | None = None,
    ) -> Recorded:
        request = requests.decision(subject, approval_ids, approve, message, groups, stand_for, stand_calls)
        return requests.recorded(await self._connection.acall(request, pb.RecordApprovalResponse, "approver"))

    async def record_change(
        self, subject: str, approval_id: str, patch: Mapping[str, Any], *, message: str = "", groups: Iterable[str] = ()
    ) -> Recorded:
        request = requests.change(subject, approval_id, patch, message, groups)
        return requests.recorded(await self._connection.acall(request, pb.RecordApprovalResponse, "approver"))

    @asynccontextmanager
    async def redeem(self, grant: str, tool: str, arguments: Mapping[str, Any]) -> AsyncIterator[Redeemed]:
        request = pb.RedeemGrantRequest(grant=grant, tool=tool, args_json=snapshot(arguments)[1])
        call = requests.redeemed(request, await self._connection.acall(request, pb.RedeemGrantResponse, "executor"))
        permit = Permit(tool, request.args_json, call.decision_id, grant)
        try:
            yield call
        except BaseException as error:
            await self._gate.areport(permit, failure=type(error).__name__, credential="executor")
            raise
        await self._gate.areport(permit, credential="executor")

    @asynccontextmanager
    async def subscribe(
        self,
        handler: Callable[[Answers], Awaitable[object]],
        *,
        conversation_prefix: str = "",
        lease: float = 30,
        all_answered: bool = False,
        concurrency: int = 8,
        token_for: Callable[[str], Awaitable[str | None]] | None = None,
    ) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def on_loop(function: Callable[[Any], Awaitable[Any]]) -> Callable[[Any], Any]:
            async def call(argument: object) -> Any:
                return await function(argument)

            # The task inherits this thread's context, and so the resumed identity.
            return lambda argument: asyncio.run_coroutine_threadsafe(call(argument), loop).result()

        options = (conversation_prefix, lease, all_answered, concurrency)
        subscription = Subscription(self._gate, on_loop(handler), on_loop(token_for) if token_for else None, *options)
        try:
            yield
        finally:
            await asyncio.to_thread(subscription.close)
