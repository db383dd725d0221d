"""What frontends and executors call, on both clients."""

import asyncio
from datetime import UTC, datetime

import pytest

from common import ALICE, BOB, THREAD, approve, denied, finish, held, results, with_policy
from sayso import AsyncClient, Client, SaysoError, SidecarError, acting_for, confirm, read_only, take_grant

pytestmark = pytest.mark.usefixtures("alice")


@pytest.fixture(params=[Client, AsyncClient])
def client(request, sidecar):
    made = request.param()
    yield made
    made.close()


def say(client, text, subject=ALICE, **options):
    return finish(client.record_reply(subject, THREAD, text, sent=datetime.now(UTC), **options))


def test_a_typed_reply_approves_only_what_it_should(client, delete):
    approval = held(delete, "orders")
    chat = say(client, "what does that do?")
    assert (chat.outcome, chat.reason, chat.forward_to_agent) == ("not_a_decision", None, True)
    assert say(client, "approve", BOB).reason == "not_requester"
    assert say(client, "approve", shown=[]).reason == "not_shown"
    recorded = say(client, "approve", shown=[approval.id])
    assert (recorded.outcome, recorded.approvals[0].approvers) == ("recorded", (ALICE,))
    assert delete("orders") == "deleted orders"


@with_policy(
    roles={"admin": [ALICE, "group:sre"]},
    rules=[{"name": "peer", "effect": "require_approval", "quorum": {"requester": False, "others": 1}}],
)
def test_a_frontend_passes_on_groups(client, delete):
    ids = [held(delete, name).id for name in ("a", "b")]
    assert finish(client.record_decision(BOB, *ids, approve=True)).reason == "role_too_low"
    recorded = finish(client.record_decision(BOB, *ids, approve=True, groups=["sre"]))
    assert [approval.state for approval in recorded.approvals] == ["approved", "approved"]


def test_an_unclear_answer_is_not_sent(client, delete):
    approval = held(delete, "orders")
    with pytest.raises(TypeError, match="True or False"):
        finish(client.record_decision(ALICE, approval.id, approve="no"))
    with pytest.raises(ValueError, match="time zone"):
        finish(client.record_reply(ALICE, THREAD, "approve", sent=datetime.now()))
    assert finish(client.approval(approval.id, wait=0.05)).state == "pending"


def test_an_agents_token_cannot_approve(sidecar, delete):
    approval = held(delete, "orders")
    with Client(token_file=sidecar.state_dir / "tokens/agent.token") as agent, pytest.raises(SidecarError) as raised:
        agent.record_decision(ALICE, approval.id, approve=True)
    assert raised.value.code == "permission_denied"


@with_policy(approvals={"max_pending": 200})
def test_approvals_are_listed_past_one_page_and_cancelled(client, delete):
    ids = [held(delete, f"topic-{number}").id for number in range(102)]
    with acting_for(ALICE, conversation="elsewhere"):
        held(delete, "other")
    assert finish(client.cancel(ids[0])).state == finish(client.approval(ids[0])).state == "cancelled"
    assert sorted(approval.id for approval in finish(client.approvals(THREAD))) == sorted(ids[1:])


@pytest.fixture
def grant(sidecar, either):
    """From a tool that returned before any executor had redeemed it."""

    @sidecar.client.guard
    @either
    @confirm("scales it")
    def scale(name, password):
        return take_grant()

    approval = held(scale, "web", "hunter2")
    approve(sidecar, approval)
    taken = finish(scale("web", "hunter2"))
    assert "hunter2" not in repr((approval, taken))
    assert taken.token not in repr(taken)
    return taken


def execute(client, token, tool, arguments, work=lambda call: call):
    async def on_loop():
        async with client.redeem(token, tool, arguments) as call:
            return work(call)

    if isinstance(client, AsyncClient):
        return asyncio.run(on_loop())
    with client.redeem(token, tool, arguments) as call:
        return work(call)


def test_a_grant_is_redeemed_once_for_its_own_call(sidecar, client, grant):
    assert denied(execute, client, grant.token, "scale", {"name": "db"}).reason == "grant_mismatch"
    call = execute(client, grant.token, grant.tool, grant.arguments)
    assert (call.arguments["name"], call.requester, call.approvers) == ("web", ALICE, (ALICE,))
    assert denied(execute, client, grant.token, grant.tool, grant.arguments).reason == "grant_used"
    assert results(sidecar) == [("executor", True, "")]


def test_an_executors_failure_is_reported_and_named_unless_the_call_held_a_secret(sidecar, client, grant):
    @sidecar.client.guard
    @confirm("restarts it")
    def restart(name):
        return take_grant()

    approve(sidecar, held(restart, "web"))
    for taken in [restart("web"), grant]:
        with pytest.raises(ZeroDivisionError):
            execute(client, taken.token, taken.tool, taken.arguments, lambda _: 1 / 0)
    assert results(sidecar) == [("executor", False, "ZeroDivisionError"), ("executor", False, "[REDACTED]")]


def test_the_agent_does_not_report_what_an_executor_ran(sidecar, caplog):
    @sidecar.client.guard
    @confirm("restarts it")
    def restart():
        grant = take_grant()
        execute(sidecar.client, grant.token, grant.tool, grant.arguments)

    approve(sidecar, held(restart))
    restart()
    assert results(sidecar) == [("executor", True, "")]
    assert caplog.text == ""


def test_a_read_has_no_grant_even_inside_a_write(sidecar):
    peek = sidecar.client.guard(read_only(lambda: take_grant()), name="peek")
    restart = sidecar.client.guard(confirm("restarts it")(lambda: peek()), name="restart")
    approve(sidecar, held(restart))
    for call in (restart, take_grant):
        with pytest.raises(SaysoError, match="no grant here"):
            call()
