"""A sidecar that is down, slow or strange runs no tool. A fake gives the answers that the real one never would."""

import asyncio
import contextvars
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest

from common import approve, denied, finish, held
from sayso import Client, SidecarError
from sayso import _wire as pb
from support.process import eventually

pytestmark = pytest.mark.usefixtures("alice")


@contextmanager
def faking(answer, timeout=15):
    """Yields a client, and the requests that `answer(context)` has been asked about."""
    requests = []

    def handle(request, context):
        requests.append(request)
        return answer(context).SerializeToString()

    methods = dict.fromkeys(["CheckTool", "RedeemGrant"], grpc.unary_unary_rpc_method_handler(handle))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        server = grpc.server(pool, [grpc.method_handlers_generic_handler("sayso.v1.GateService", methods)])
        server.add_insecure_port(f"unix://{folder}/fake.sock")
        server.start()
        with tempfile.NamedTemporaryFile("w", buffering=1) as token:
            token.write("token\n")
            try:
                with Client(f"unix://{folder}/fake.sock", token_file=token.name, timeout=timeout) as client:
                    yield client, requests
            finally:
                server.stop(0).wait()


def allow_too_late(context):
    over = threading.Event()
    if context.add_callback(over.set):
        over.wait(30)
    return pb.CheckToolResponse(verdict=pb.VERDICT_ALLOW)


def be_unavailable(context):
    context.abort(grpc.StatusCode.UNAVAILABLE, "the database is down")


def open_files():
    return len(list(Path("/proc/self/fd").iterdir()))


def failure(tool):
    with pytest.raises(SidecarError) as raised:
        finish(tool("orders"))
    return raised.value.code


def test_a_sidecar_that_is_down_runs_nothing_until_it_is_back(sidecar, either, delete_topic, ran):
    delete = sidecar.client.guard(either(delete_topic))
    approve(sidecar, held(delete, "orders"))
    sidecar.stop()
    assert failure(delete) == "unavailable"
    assert ran == []
    sidecar.start()
    assert finish(delete("orders")) == "deleted orders"


def test_the_first_call_after_an_outage_reaches_the_sidecar(sidecar, either, tools, tmp_path):
    socket = tmp_path / "sayso.sock"
    with Client(f"unix://{socket}") as client:
        list_topics = client.guard(either(tools[0]))
        with pytest.raises(SidecarError, match="unavailable"):
            finish(list_topics())
        socket.symlink_to(sidecar.state_dir / "sayso.sock")
        assert finish(list_topics()) == "orders, logs"


def test_an_outage_that_only_a_stream_met_fails_no_later_call(sidecar, tmp_path):
    socket = tmp_path / "sayso.sock"
    with Client(f"unix://{socket}") as client:
        with pytest.raises(grpc.RpcError), client._connection.stream(pb.WatchApprovalsRequest()) as stream:
            next(stream)
        socket.symlink_to(sidecar.state_dir / "sayso.sock")
        assert client.approvals() == []


@pytest.mark.parametrize("closes", [False, True])
def test_a_slow_check_outlasts_another_calls_outage_but_not_its_client(either, delete_topic, ran, closes):
    arrived, released = threading.Event(), threading.Event()

    def answer(context):
        if arrived.is_set():
            be_unavailable(context)
        arrived.set()
        released.wait(30)
        return pb.CheckToolResponse(verdict=pb.VERDICT_ALLOW)

    with faking(answer) as (client, _), ThreadPoolExecutor(1) as pool:
        delete = client.guard(either(delete_topic))
        slow = pool.submit(contextvars.copy_context().run, lambda: finish(delete("logs")))
        assert arrived.wait(30)
        assert failure(delete) == "unavailable"
        if closes:
            client.close()
        released.set()
        assert (type(slow.exception()), ran) == ((SidecarError, []) if closes else (type(None), ["logs"]))


def test_errors_that_a_host_keeps_hold_no_connections(either, delete_topic):
    with faking(be_unavailable) as (client, _):
        delete, kept = client.guard(either(delete_topic)), []
        before = open_files()
        for _ in range(50):
            with pytest.raises(SidecarError, match="unavailable") as raised:
                finish(delete("orders"))
            kept.append(raised.value)
        eventually("the connections to close", lambda: open_files() < before + 10)


def test_a_slow_sidecar_meets_the_deadline(either, delete_topic, ran):
    with faking(allow_too_late, timeout=0.2) as (client, _):
        assert failure(client.guard(either(delete_topic))) == "deadline_exceeded"
    assert ran == []


@pytest.mark.parametrize("verdict", [pb.VERDICT_UNSPECIFIED, pb.VERDICT_WOULD_ALLOW, pb.VERDICT_APPROVAL_REQUIRED, 99])
def test_only_allow_runs_a_tool(verdict, either, delete_topic, ran):
    with faking(lambda _: pb.CheckToolResponse(verdict=verdict, grant="grant")) as (client, _):
        assert failure(client.guard(either(delete_topic), wait=5)) == "unknown"
        with pytest.raises(SidecarError, match="unexpected verdict"), client.redeem("grant", "delete_topic", {}):
            ran.append("redeemed")
    assert ran == []


def test_an_unknown_reason_still_denies(delete_topic):
    with faking(lambda _: pb.CheckToolResponse(verdict=pb.VERDICT_DENY, reason=999)) as (client, _):
        assert denied(client.guard(delete_topic), "orders").reason == "unknown"


def test_a_check_whose_answer_was_lost_is_not_sent_again(either, delete_topic, ran):
    with faking(lambda context: context.abort(grpc.StatusCode.UNAVAILABLE, "gone")) as (client, requests):
        assert failure(client.guard(either(delete_topic), wait=5)) == "unavailable"
    assert (len(requests), ran) == (1, [])


@pytest.mark.parametrize("either", ["async"], indirect=True)
def test_an_async_check_leaves_the_loop_free_and_can_be_cancelled(either, delete_topic, ran):
    async def scenario(client, requests):
        call = asyncio.create_task(client.guard(either(delete_topic))("orders"))
        await asyncio.to_thread(eventually, "the request", lambda: requests)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    with faking(allow_too_late) as (client, requests):
        asyncio.run(scenario(client, requests))
    assert ran == []


def test_a_call_past_a_limit_is_an_error(delete, ran):
    with pytest.raises(SidecarError, match="invalid_argument"):
        delete("x" * 5 * 2**20)
    assert ran == []
