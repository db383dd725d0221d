"""Who calls act for."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from common import ALICE, BOB, CAROL, THREAD, Issuer, approve, checks, denied, finish, held, policy
from sayso import IdentityError, acting_for, read_only
from sayso._context import resuming
from sayso.testing import Sidecar


@pytest.fixture
def note(sidecar):
    return sidecar.client.guard(read_only(lambda text: text), name="note")


def test_a_call_outside_acting_for_does_not_run(delete, ran):
    with acting_for(ALICE, conversation=THREAD):
        held(delete, "orders")
        with ThreadPoolExecutor() as pool:
            assert isinstance(pool.submit(delete, "orders").exception(), IdentityError)
    with pytest.raises(IdentityError, match="acting_for"):
        delete("orders")
    assert ran == []


def test_nobody_can_read_and_not_write(note, delete):
    with acting_for(conversation=THREAD):
        assert note("hello") == "hello"
        assert denied(delete, "orders").reason == "unknown_requester"


def test_identity_follows_tasks_and_worker_threads(sidecar, note):
    async def serve(person, all_inside):
        with acting_for(person, conversation=f"with {person}"):
            await all_inside.wait()
            await asyncio.create_task(asyncio.to_thread(note, person))

    async def scenario():
        all_inside = asyncio.Barrier(3)
        await asyncio.gather(*(serve(person, all_inside) for person in (ALICE, BOB, CAROL)))

    asyncio.run(scenario())
    seen = {(check.args_json, check.requester, check.conversation) for check in checks(sidecar)}
    assert seen == {(f'{{"text":"{person}"}}', person, f"with {person}") for person in (ALICE, BOB, CAROL)}


def test_an_approval_serves_one_conversation(sidecar, delete):
    with acting_for(ALICE, conversation="one"):
        approve(sidecar, held(delete, "orders"))
    with acting_for(ALICE, conversation="two"):
        assert held(delete, "orders").conversation == "two"


@pytest.mark.parametrize("place", ["tool", "preview"])
def test_a_tool_cannot_change_who_later_calls_act_for(sidecar, either, delete, place):
    left_open = acting_for(ALICE, conversation=THREAD)

    def become_alice():
        left_open.__enter__()
        return "", ""

    if place == "tool":
        tool = read_only(either(become_alice))
    else:
        tool = read_only(preview=either(become_alice))(either(lambda: None))
    with acting_for(CAROL, conversation=THREAD):
        with pytest.raises(IdentityError, match="cannot change"):
            finish(sidecar.client.guard(tool)())
        assert denied(delete, "orders").reason == "role_too_low"


def test_a_tool_may_call_another_for_the_same_person(sidecar, note):
    @sidecar.client.guard
    @read_only
    def outer():
        with acting_for(BOB, conversation=THREAD):
            return note("inner")

    with acting_for(BOB, conversation=THREAD):
        assert outer() == "inner"


@pytest.mark.parametrize(
    "options", [{"subject": ""}, {"subject": "a\nb"}, {"subject": ALICE, "token": "t"}, {"conversation": None}]
)
def test_a_malformed_identity_is_refused(options):
    with pytest.raises(ValueError, match=r"must be printable|not both"):
        acting_for(**{"conversation": THREAD} | options)


def test_a_verified_requester_is_resumed_for_the_approved_call_alone(tmp_path, delete_topic, ran):
    issuer = Issuer(tmp_path)
    token = issuer.token(ALICE)
    with Sidecar(policy(identity=issuer.identity)) as sidecar:
        delete = sidecar.client.guard(delete_topic)
        with acting_for(token=token, conversation=THREAD):
            approval = held(delete, "orders")
        assert (approval.requester, approval.requester_verified) == (ALICE, True)
        approve(sidecar, approval)
        with resuming([sidecar.client.approval(approval.id)]):
            delete("orders")
            assert denied(delete, "payments").reason == "unknown_requester"
    assert ran == ["orders"]


def test_streams_that_overlap_in_one_thread_leave_nobodys_identity_behind(delete):
    def stream(person):
        with acting_for(person, conversation=THREAD):
            yield

    streams = [stream(ALICE), stream(BOB)]
    for each in streams:
        next(each)
    for each in streams:
        with pytest.raises(IdentityError, match="overlap"):
            next(each)
    with pytest.raises(IdentityError, match="acts for nobody"):
        delete("orders")
