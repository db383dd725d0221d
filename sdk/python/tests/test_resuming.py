"""Hosts that are called with a conversation's answers."""

import asyncio
import queue
import threading
import time
from contextlib import suppress

import pytest

from common import ALICE, BOB, THREAD, Issuer, approve, change, denied, held, reject, resumes, with_policy
from sayso import AsyncClient, Client, SaysoError, acting_for, confirm, read_only
from sayso._adapter import Call, declaration_of, gate_of
from sayso._context import resuming
from sayso.testing import Sidecar
from support.process import PATIENCE_SECONDS, eventually


def ask(tool, name, conversation=THREAD, person=ALICE):
    with acting_for(person, conversation=conversation):
        return held(tool, name)


@pytest.fixture
def calls():
    return queue.Queue()


def following(calls):
    return calls.get(timeout=PATIENCE_SECONDS)


def test_answers_given_while_nobody_listened_arrive_once(sidecar, delete, calls):
    approved, rejected = ask(delete, "orders"), ask(delete, "payments")
    approve(sidecar, approved)
    reject(sidecar, rejected, "keep that one")
    sidecar.stop()
    sidecar.start()
    with sidecar.client.subscribe(calls.put, lease=1):
        answers = following(calls)
    assert answers.conversation == THREAD
    assert {each.id: each.state for each in answers.approvals} == {approved.id: "approved", rejected.id: "rejected"}
    assert approved.args_json in answers.prompt
    assert "keep that one" in answers.prompt

    time.sleep(1.1)  # An unfinished claim would have lapsed by now, and be first in line.
    approve(sidecar, ask(delete, "logs", "later"))
    with sidecar.client.subscribe(calls.put, concurrency=1):
        assert following(calls).conversation == "later"


def test_a_handler_gets_the_saved_state_and_acts_for_the_requester(sidecar, delete_topic, delete, calls, ran):
    def resume(answers):
        delete(**answers.approvals[0].arguments)
        calls.put((answers.approvals[0].resume_state, denied(delete, "orders").reason, held(delete, "more").requester))

    with sidecar.client.subscribe(resume):
        with acting_for(ALICE, conversation=THREAD):
            call = Call("delete_topic", {"name": "orders", "force": False}, declaration_of(delete_topic))
        approve(sidecar, gate_of(sidecar.client).prepare(call, resume_state=b"saved"))
        assert following(calls) == (b"saved", "approval_used", ALICE)
    assert ran == ["orders"]


@pytest.mark.parametrize("either", ["async"], indirect=True)
def test_an_async_handler_runs_on_the_hosts_loop(sidecar, either, delete_topic):
    async def scenario():
        done = asyncio.get_running_loop().create_future()

        async def resume(answers):
            assert asyncio.get_running_loop() is done.get_loop()
            done.set_result(await delete(**answers.approvals[0].arguments))

        async with client, client.subscribe(resume):
            return await asyncio.wait_for(done, PATIENCE_SECONDS)

    client = AsyncClient()
    delete = client.guard(either(delete_topic))
    approve(sidecar, ask(delete, "orders"))
    assert asyncio.run(scenario()) == "deleted orders"


def test_one_persons_role_does_not_serve_anothers_request(sidecar, delete):
    restart = sidecar.client.guard(confirm("restarts it")(lambda name: name), name="restart")
    approvals = [ask(restart, "web", person=BOB), ask(restart, "db")]
    for approval in approvals:
        approve(sidecar, approval)
    with resuming(approvals):
        assert (restart("web"), restart("db")) == ("web", "db")
        assert denied(delete, "orders").reason == "unknown_requester"


def test_one_of_two_hosts_resumes_however_long_it_takes(sidecar, delete, calls):
    def resume(answers):
        calls.put(answers.conversation)
        time.sleep(4)  # Past the lease and the other host's next look.

    with Client() as other, other.subscribe(resume, lease=2), sidecar.client.subscribe(resume, lease=2):
        for name in "abc":
            approve(sidecar, ask(delete, "orders", name))
        resumed = sorted(following(calls) for _ in range(3))
        time.sleep(3.5)
    assert (resumed, calls.empty()) == (["a", "b", "c"], True)


def test_a_handler_that_fails_is_called_again(sidecar, delete, calls, caplog):
    def resume(answers):
        calls.put(answers.approvals[0].id)
        if "resuming" not in caplog.text:
            raise ConnectionError("the model is away")

    approval = ask(delete, "orders")
    approve(sidecar, approval)
    with sidecar.client.subscribe(resume, lease=1):
        assert following(calls) == following(calls) == approval.id


@pytest.mark.parametrize("answer", ["approved", "changed"])
def test_an_answer_outlives_a_handler_that_hides_an_outage(sidecar, delete, calls, ran, answer):
    def resume(answers):
        if first := calls.empty():
            sidecar.stop()
        with suppress(SaysoError):  # As an adapter does, which tells the model.
            delete("logs" if answer == "changed" else "orders")
        if first:
            sidecar.start()
        calls.put(None)

    approval = ask(delete, "orders")
    approve(sidecar, approval) if answer == "approved" else change(sidecar, approval, name="logs")
    with sidecar.client.subscribe(resume, lease=1):
        eventually("the call", lambda: ran)
    assert (calls.qsize(), resumes(sidecar)) == (2, 1)


@pytest.fixture
def verified(tmp_path, delete_topic):
    """A sidecar that insists on tokens, with one call of Alice's approved."""
    issuer = Issuer(tmp_path)
    with Sidecar(issuer.policy) as sidecar:
        sidecar.issuer, sidecar.delete = issuer, sidecar.client.guard(delete_topic)
        sidecar.read = sidecar.client.guard(read_only(lambda: "read"), name="read")
        with acting_for(token=issuer.token(ALICE), conversation=THREAD, labels={"env": "prod"}):
            approve(sidecar, held(sidecar.delete, "orders"))
        yield sidecar


def test_a_failed_check_does_not_bring_back_an_answer_that_was_spent(verified, calls):
    def resume(answers):
        calls.put((denied(verified.read).reason, verified.delete("orders")))

    with verified.client.subscribe(resume):
        assert following(calls) == ("unknown_requester", "deleted orders")
    assert resumes(verified) == 1


def test_an_async_host_supplies_a_fresh_token_and_keeps_the_labels(verified):
    async def scenario():
        done = asyncio.get_running_loop().create_future()

        async def token_for(subject):
            return verified.issuer.token(subject)

        async def resume(answers):
            done.set_result(held(verified.delete, "logs"))

        client = AsyncClient(verified.address, state_dir=verified.state_dir)
        async with client, client.subscribe(resume, token_for=token_for):
            return await asyncio.wait_for(done, PATIENCE_SECONDS)

    approval = asyncio.run(scenario())
    assert (approval.requester, approval.requester_verified, approval.labels) == (ALICE, True, {"env": "prod"})


def test_no_token_serves_two_requesters(verified):
    with acting_for(token=verified.issuer.token(BOB), conversation=THREAD, labels={"env": "prod"}):
        held(verified.client.guard(confirm("restarts it")(lambda: None), name="restart"))
    with resuming(verified.client.approvals(), verified.issuer.token):
        assert denied(verified.read).reason == "unknown_requester"


def test_an_async_handler_on_the_sync_client_is_an_error(sidecar, delete, caplog):
    async def resume(answers): ...

    approve(sidecar, ask(delete, "orders"))
    with sidecar.client.subscribe(resume):
        eventually("the error", lambda: "needs AsyncClient" in caplog.text)


def test_a_host_chooses_its_conversations_and_can_wait_for_every_answer(sidecar, delete, calls):
    approve(sidecar, ask(delete, "orders", "mail/1"))
    first, second = ask(delete, "orders", "chat/1"), ask(delete, "payments", "chat/1")
    approve(sidecar, first)
    approve(sidecar, ask(delete, "orders", "chat/2"))
    with sidecar.client.subscribe(calls.put, conversation_prefix="chat/", all_answered=True, concurrency=1):
        assert following(calls).conversation == "chat/2"
        reject(sidecar, second)
        assert len(following(calls).approvals) == 2


def test_a_subscription_outlives_a_restart(sidecar, delete, calls, caplog):
    with sidecar.client.subscribe(calls.put):
        approval = ask(delete, "orders")
        sidecar.stop()
        eventually("the warning", lambda: "will keep trying" in caplog.text)
        sidecar.start()
        approve(sidecar, approval)
        assert following(calls).approvals[0].id == approval.id


@with_policy(approvals={"pending_for": "1s"})
def test_an_expiry_is_an_answer(sidecar, delete, calls):
    with sidecar.client.subscribe(calls.put):
        ask(delete, "orders")
        assert "expired, and did not run" in following(calls).prompt


def test_leaving_the_block_waits_for_the_handlers(sidecar, delete, ran):
    started = threading.Event()

    def resume(answers):
        started.set()
        time.sleep(0.2)
        delete("orders")

    approve(sidecar, ask(delete, "orders"))
    with sidecar.client.subscribe(resume):
        assert started.wait(PATIENCE_SECONDS)
    assert ran == ["orders"]


@pytest.mark.parametrize("options", [{"lease": 0.5}, {"lease": 3601}, {"concurrency": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match="must be"), Client().subscribe(print, **options):
        pytest.fail("it subscribed")
