"""A held call that waits for its answer, or pauses a framework through the adapters' seam."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from common import approve, denied, finish, held, reject, results, with_policy
from sayso import Denied
from sayso._adapter import Call, declaration_of, gate_of, inside_agent
from support.process import eventually

pytestmark = pytest.mark.usefixtures("alice")


def watches():
    return {thread for thread in threading.enumerate() if thread.name == "sayso-watch"}


@pytest.fixture
def waiting(sidecar, either, delete_topic):
    """A call that is waiting on another thread, and its approval."""
    delete = sidecar.client.guard(either(delete_topic), wait=60)
    earlier = watches()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(contextvars.copy_context().run, lambda: finish(delete("orders")))
        # The approval can be listed before the call has heard that it is held.
        eventually("the wait to begin", lambda: watches() - earlier)
        yield call, sidecar.client.approvals()[0]


def test_it_runs_once_approved_even_after_a_restart(sidecar, waiting, ran):
    call, approval = waiting
    sidecar.stop()
    sidecar.start()
    assert ran == []
    approve(sidecar, approval)
    assert call.result() == "deleted orders"
    assert ran == ["orders"]


def test_a_rejection_ends_the_wait(sidecar, waiting):
    call, approval = waiting
    reject(sidecar, approval)
    assert denied(call.result).reason == "approval_rejected"


def test_a_cancelled_call_does_not_ask_again(sidecar, waiting):
    call, approval = waiting
    sidecar.client.cancel(approval.id)
    assert denied(call.result).reason == "approval_cancelled"
    assert sidecar.client.approvals() == []


def test_it_raises_when_the_time_is_up(sidecar, either, delete_topic):
    approval = held(sidecar.client.guard(either(delete_topic), wait=0.1), "orders")
    assert [each.id for each in sidecar.client.approvals()] == [approval.id]


@with_policy(approvals={"pending_for": "1s"})
def test_an_expiry_ends_the_wait(sidecar, delete_topic):
    assert denied(sidecar.client.guard(delete_topic, wait=60), "orders").reason == "approval_expired"


@pytest.mark.parametrize("form", ["", "a"], ids=["sync", "async"])
def test_preparing_asks_and_spends_nothing(sidecar, delete_topic, form):
    gate = gate_of(sidecar.client)
    prepare, check = getattr(gate, f"{form}prepare"), getattr(gate, f"{form}check")
    with inside_agent("root"), inside_agent("kafka"):
        call = Call("delete_topic", {"name": "orders"}, declaration_of(delete_topic), call_id="call-1")
    approval = finish(prepare(call, resume_state=b"saved"))
    assert (approval.agent_path, approval.call_id, approval.resume_state) == (("root", "kafka"), "call-1", b"saved")
    approve(sidecar, approval)
    assert finish(prepare(call, approval_id=approval.id)) is None

    edited = Call("delete_topic", {"name": "payments"}, call.declaration)
    assert denied(check, edited, approval_id=approval.id).reason == "approval_mismatch"
    with gate.running(finish(check(call, approval_id=approval.id))):
        assert results(sidecar) == []
    assert results(sidecar) == [("socket", True, "")]
    with pytest.raises(Denied, match="already been used"):
        finish(check(call, approval_id=approval.id))
