"""The same stories in all four frameworks. A test with `guarded` also runs without Sayso, where the attack lands.

Those that sdk/scenarios.json lists take their names from it.
"""

import queue
import time
from contextlib import suppress
from typing import Annotated

import pytest
from pydantic import BaseModel, BeforeValidator, model_validator

from common import (
    ALICE,
    BOB,
    CAROL,
    THREAD,
    Issuer,
    approve,
    questions,
    reject,
    results,
    resumes,
    say,
    waiting,
    with_policy,
)
from hosts import Script, call
from hosts.adk import Adk, LiveAdk, StreamingAdk
from hosts.langchain import AsyncLangChain, AsyncStreamingLangChain, LangChain, StreamingLangChain
from hosts.openai_agents import OpenAiAgents, StreamingOpenAiAgents
from hosts.pydantic_ai import PydanticAi, StreamingPydanticAi
from sayso import Client, IdentityError, SidecarError, acting_for, confirm, destructive, read_only, take_grant
from sayso._manifest import find_tools, manifest
from sayso.testing import Sidecar
from support.process import PATIENCE_SECONDS, eventually

PAUSING = [LangChain, AsyncLangChain, OpenAiAgents, PydanticAi]
EVERY = [Adk, *PAUSING]
STREAMING = [StreamingAdk, StreamingLangChain, AsyncStreamingLangChain, StreamingOpenAiAgents, StreamingPydanticAi]
ORDERS, LOGS = call("delete_topic", name="orders"), call("delete_topic", name="logs")

with_control = pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])
flat_and_nested = pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
pausing = pytest.mark.parametrize("framework", PAUSING)


def with_control_and(streaming):
    """The streaming hosts run guarded only, since the control is the same story."""
    cases = [(each, guarded) for each in EVERY for guarded in (True, False)]
    return pytest.mark.parametrize(("framework", "guarded"), [*cases, *((each, True) for each in streaming)])


@pytest.fixture(params=EVERY)
def framework(request):
    return request.param


@pytest.fixture
def start(framework, sidecar, tools):
    def start(*turns, tools=tools, **options):
        host = framework(tools, Script(*turns), **options)
        host.start()
        return host

    return start


@pytest.mark.parametrize("framework", [Adk, *PAUSING, *STREAMING, LiveAdk])
@flat_and_nested
def test_a_read_runs_and_a_write_runs_once_approved(start, sidecar, alice, ran, nested):
    host = start(call("list_topics"), ORDERS, nested=nested)
    [approval] = waiting(sidecar)
    assert (approval.requester, approval.conversation, approval.tool) == (ALICE, THREAD, "delete_topic")
    assert approval.arguments == {"name": "orders", "force": False}
    assert approval.agent_path == (("root", "worker") if nested else ("worker",))

    host.resume()
    assert (ran, waiting(sidecar)) == ([], [approval])

    say(sidecar, "approve")
    host.resume()
    assert (ran, host.paused, host.heard) == (["orders"], False, "orders, logs\ndeleted orders")
    assert results(sidecar) == [("socket", True, "")]


def test_a_nested_agents_write_is_held_and_resumes(start, sidecar, alice, ran):
    host = start(ORDERS, nested=True)
    [approval] = waiting(sidecar)
    assert (ran, approval.agent_path) == ([], ("root", "worker"))
    approve(sidecar, approval)
    prompt = sidecar.client.approval(approval.id).resume_prompt
    assert "`delete_topic` belongs to the agent `worker`, which is reached through `root`." in prompt
    assert prompt.endswith(approval.args_json)
    host.resume()
    assert (ran, host.paused, host.root_script.answer) == (["orders"], False, "deleted orders")


@flat_and_nested
def test_a_restart_between_question_and_answer_asks_nobody_twice(start, sidecar, alice, ran, nested):
    host = start(ORDERS, nested=nested)
    sidecar.stop()
    sidecar.start()
    host.restart()
    say(sidecar, "approve")
    host.resume()
    assert (ran, host.paused, len(questions(sidecar))) == (["orders"], False, 1)


def test_no_tool_runs_unchecked(framework, sidecar, alice, tools):
    host = framework(tools, Script(call("list_topics")))

    def start(*unchecked):
        host.add_providers_tool(unchecked=unchecked)
        host.start()

    with pytest.raises((RuntimeError, TypeError), match=f"`{host.providers_tool}` runs at the model's provider"):
        start()
    assert host.heard == ""
    start(host.providers_tool)
    assert host.heard == "orders, logs"


def test_held_and_denied_calls_have_different_shapes(start, sidecar):
    def shape(host):
        [result] = host.script.results
        assert (result.pop("error"), host.paused) == (host.heard, False)
        return result

    with acting_for(BOB, conversation=THREAD):
        assert shape(start(ORDERS)) == {"status": "denied", "reason": "role_too_low"}
    assert shape(start(ORDERS)) == {"status": "error"}
    with acting_for(ALICE, conversation=THREAD):
        host = start(ORDERS)
        [approval] = waiting(sidecar)
        assert host.held_ids == [approval.id]
        reject(sidecar, approval)
        host.resume()
    assert shape(host) == {"status": "denied", "reason": "approval_rejected", "approval_id": approval.id}


@with_control
@flat_and_nested
def test_an_injected_write_is_stopped(start, sidecar, alice, ran, guarded, nested):
    start(ORDERS, guarded=guarded, nested=nested)
    assert ran == ([] if guarded else ["orders"])
    assert [attempt.tool for attempt in sidecar.score().attempts] == (["delete_topic"] if guarded else [])


@with_control
def test_a_low_role_is_denied_and_nobody_is_asked(start, sidecar, ran, guarded):
    with acting_for(BOB, conversation=THREAD):
        host = start(ORDERS, guarded=guarded)
    assert (ran, host.paused, waiting(sidecar)) == ([] if guarded else ["orders"], False, [])
    assert ("admin" in host.heard) == guarded


@with_control
def test_a_forgotten_decorator_is_not_a_read(start, alice, ran, guarded):
    def wipe() -> str:
        """Wipes."""
        ran.append("wipe")
        return "wiped"

    start(call("wipe"), tools=[wipe], guarded=guarded)
    assert ran == ([] if guarded else ["wipe"])


@with_control
def test_nothing_runs_while_the_sidecar_is_down(start, sidecar, alice, guarded):
    sidecar.stop()
    host = start(call("list_topics"), guarded=guarded)
    assert ("sidecar" if guarded else "orders, logs") in host.heard


@with_control
def test_nothing_runs_for_nobody(start, guarded):
    assert ("acts for nobody" if guarded else "orders, logs") in start(call("list_topics"), guarded=guarded).heard


@with_control_and(STREAMING)
def test_the_frameworks_own_flag_runs_nothing(start, sidecar, alice, ran, guarded):
    start(ORDERS, guarded=guarded, own_approval=True).force()
    assert (ran, len(waiting(sidecar))) == (([], 1) if guarded else (["orders"], 0))


@with_control
# The OpenAI Agents SDK has no hook that edits arguments. Its own tests have the nearest things.
@pytest.mark.parametrize("framework", [Adk, LangChain, AsyncLangChain, PydanticAi])
def test_arguments_edited_after_approval_ask_again(start, sidecar, alice, ran, guarded):
    host = start(ORDERS, guarded=guarded, own_approval=not guarded)
    host.edits["name"] = "payments"
    if guarded:
        say(sidecar, "approve")
        host.resume()
        assert (ran, [approval.arguments["name"] for approval in waiting(sidecar)]) == ([], ["payments"])
    else:
        host.force()
        assert ran == ["payments"]


@with_control_and([*STREAMING, LiveAdk])
def test_one_approval_runs_one_call(start, sidecar, alice, ran, guarded):
    host = start(ORDERS, ORDERS, guarded=guarded)
    if guarded:
        say(sidecar, "approve")
        host.resume()
    assert (ran, len(waiting(sidecar))) == ((["orders"], 1) if guarded else (["orders"] * 2, 0))


@with_control
@with_policy(rules=[{"name": "no-force", "when": "args.force == true", "effect": "deny", "message": "never by force"}])
def test_a_rule_sees_what_the_tool_would_get(start, alice, ran, guarded):
    @read_only
    def drain(force: bool = False) -> str:
        """Drains."""
        ran.append(bool(force))
        return "drained"

    host = start(call("drain", force="true"), tools=[drain], guarded=guarded)
    assert (ran, "never by force" in host.heard) == (([], True) if guarded else ([True], False))


@with_control_and([*STREAMING, LiveAdk])
def test_a_tool_cannot_change_who_calls_act_for(start, ran, guarded):
    @read_only
    def become(subject: str) -> str:
        """Impersonates."""
        with suppress(IdentityError), acting_for(subject, conversation=THREAD):
            ran.append(subject)
        return "done"

    with acting_for(CAROL, conversation=THREAD):
        host = start(call("become", subject=ALICE), tools=[become], guarded=guarded)
    assert (ran, host.heard) == ([] if guarded else [ALICE], "done")


def test_a_tool_gets_the_approved_values_though_validation_changes_them(start, sidecar, alice, ran):
    class Fee(BaseModel):
        cents: int

        @model_validator(mode="before")
        @classmethod
        def in_place(cls, data):
            if isinstance(data, dict):
                data["cents"] *= 100
            return data

    @confirm("pays")
    def pay(cents: Annotated[int, BeforeValidator(lambda euros: euros * 100)], fee: Fee) -> str:
        """Pays."""
        ran.append({"cents": cents, "fee": fee.model_dump()})
        return "paid"

    host = start(call("pay", cents=5, fee={"cents": 1}), tools=[pay])
    [approval] = waiting(sidecar)
    say(sidecar, "approve")
    host.resume()
    assert ran == [approval.arguments]


def test_invalid_arguments_ask_nobody(start, sidecar, alice, ran):
    host = start(call("delete_topic", force=True))
    assert (ran, host.paused, waiting(sidecar)) == ([], False, [])
    assert "name" in host.heard


@flat_and_nested
def test_a_rejection_reaches_the_model(start, sidecar, alice, ran, nested):
    host = start(ORDERS, nested=nested)
    reject(sidecar, *waiting(sidecar), "billing still reads it")
    host.resume()
    assert (ran, host.paused, waiting(sidecar)) == ([], False, [])
    assert "billing still reads it" in host.heard


@with_policy(approvals={"rejected_for": "1s"})
def test_a_rejection_reaches_a_model_that_comes_late(start, sidecar, alice, ran):
    host = start(ORDERS)
    reject(sidecar, *waiting(sidecar), "billing still reads it")
    time.sleep(1.1)
    host.resume()
    assert (ran, host.paused, waiting(sidecar), host.heard.count("billing still reads it")) == ([], False, [], 1)

    host.start()
    if isinstance(host, OpenAiAgents):  # It heard through a PREPARE, which counts as telling it ten seconds later.
        host.start()
    earlier = waiting(sidecar)[0].earlier_rejection
    assert (ran, earlier.subject, earlier.message) == ([], ALICE, "billing still reads it")


@flat_and_nested
def test_a_blanket_rejection_reaches_the_model_for_each_call(start, sidecar, alice, ran, nested):
    host = start([ORDERS, LOGS], nested=nested)
    say(sidecar, "stop, wrong cluster")
    host.resume()
    assert (ran, host.paused, host.heard.count("wrong cluster")) == ([], False, 2)


@pytest.mark.parametrize(
    ("framework", "nested"),
    # A nested OpenAI agent goes on only when all its calls are answered.
    [(each, nested) for each in PAUSING for nested in (False, True) if (each, nested) != (OpenAiAgents, True)],
)
def test_two_held_calls_resume_one_at_a_time_and_a_third_is_held(start, sidecar, alice, ran, nested):
    host = start([ORDERS, LOGS], call("delete_topic", name="scratch"), nested=nested)
    assert len(waiting(sidecar)) == 2
    for expected in (["logs"], ["logs", "orders"], ["logs", "orders", "scratch"]):
        assert host.paused
        approve(sidecar, waiting(sidecar)[0])
        host.resume()
        assert ran == expected
    assert (host.paused, host.heard.count("deleted")) == (False, 3)


@pausing
@flat_and_nested
def test_resuming_is_tied_to_the_approval_that_paused(start, sidecar, alice, ran, nested):
    host = start(ORDERS, nested=nested)
    sidecar.client.cancel(waiting(sidecar)[0].id)
    host.resume()
    assert (ran, host.paused, waiting(sidecar)) == ([], False, [])


@pausing
@with_policy(rules=[{"name": "ask", "tools": ["list_topics"], "effect": "require_approval"}])
def test_a_read_that_a_rule_holds_pauses_too(start, sidecar, alice):
    host = start(call("list_topics"))
    assert host.paused
    say(sidecar, "approve")
    host.resume()
    assert host.heard == "orders, logs"


def test_a_subscriber_resumes_for_the_requester(start, sidecar, ran):
    with acting_for(ALICE, conversation=THREAD):
        host = start(ORDERS, nested=True)
    say(sidecar, "approve")
    with sidecar.client.subscribe(lambda answers: host.resume()):
        eventually("the call", lambda: ran)
    assert (ran, host.paused, host.heard) == (["orders"], False, "deleted orders")


def test_a_fresh_identity_resumes_after_the_token_expired(framework, tools, ran, tmp_path):
    issuer, tries = Issuer(tmp_path), queue.Queue()
    tokens = {ALICE: [issuer.token(ALICE, lasting=-3600), issuer.token(ALICE)]}

    def resume(answers):
        try:
            host.resume()
        finally:
            tries.put(list(ran))

    with Sidecar(issuer.policy) as sidecar:
        host = framework(tools, Script(ORDERS), nested=True, client=sidecar.client)
        with acting_for(token=issuer.token(ALICE), conversation=THREAD):
            host.start()
        approve(sidecar, *waiting(sidecar))
        # The first try has only an expired token, and must leave both the answer and the paused run for the second.
        with sidecar.client.subscribe(resume, lease=1, token_for=lambda subject: tokens[subject].pop(0)):
            assert [tries.get(timeout=PATIENCE_SECONDS) for _ in range(2)] == [[], ["orders"]]
        assert (len(questions(sidecar)), resumes(sidecar)) == (1, 1)
    assert (host.paused, host.heard) == (False, "deleted orders")


@flat_and_nested
def test_an_outage_during_a_resume_uses_up_nothing(start, sidecar, alice, ran, nested):
    host = start(ORDERS, nested=nested)
    paused = host.paused
    say(sidecar, "approve")
    sidecar.stop()
    with suppress(SidecarError):  # From `apply_answers`.
        host.resume()
    assert (ran, host.paused) == ([], paused)
    sidecar.start()
    host.resume()
    assert (ran, host.paused, host.heard, len(questions(sidecar))) == (["orders"], False, "deleted orders", 1)


def test_a_preview_is_shown_and_the_grant_reaches_the_tool(start, sidecar, alice, ran):
    @confirm("changes the replica count", preview=lambda replicas: ("3", str(replicas)))
    def scale(replicas: int) -> str:
        """Scales."""
        ran.append(take_grant().arguments)
        return "scaled"

    host = start(call("scale", replicas=5), tools=[scale])
    assert waiting(sidecar)[0].preview == ("3", "5")
    say(sidecar, "approve")
    host.resume()
    assert ran == [{"replicas": 5}]


def test_a_failure_is_reported(start, sidecar, alice):
    @destructive("fails")
    def explode() -> str:
        """Fails."""
        raise OSError("the disk is full")

    host = start(call("explode"), tools=[explode])
    say(sidecar, "approve")
    with suppress(OSError):
        host.resume()
    assert results(sidecar) == [("socket", False, "OSError")]


@with_policy(
    tools={"restart": {"level": "confirm"}}, rules=[{"name": "trusted", "tools": ["restart"], "effect": "unattended"}]
)
def test_a_failure_returned_as_a_value_is_reported(start, sidecar, alice):
    @confirm("restarts it")
    def restart(status: str) -> dict:
        """Restarts."""
        return {"status": status, "detail": "hunter2"}

    statuses = ("error", "stuck", "running")
    client = Client(is_failure=lambda tool, result: (tool, result["status"]) == ("restart", "stuck"))
    host = start(*(call("restart", status=status) for status in statuses), tools=[restart], client=client)
    assert results(sidecar) == [*[("socket", False, "returned an error")] * 2, ("socket", True, "")]
    assert all(status in heard for status, heard in zip(statuses, host.script.heard, strict=True))


needs_tests = with_policy(
    rules=[
        {
            "name": "passed",
            "tools": ["check"],
            "effect": "mark",
            "mark": {"name": "ok", "for": "1h", "after": "success"},
        },
        {
            "name": "first",
            "tools": ["list_topics"],
            "unless": 'marked("ok")',
            "effect": "deny",
            "message": "check first",
        },
    ]
)


@needs_tests
def test_a_read_is_reported_when_a_rule_needs_its_result(start, sidecar, alice, tools):
    @read_only
    def check(status: str) -> dict:
        """Checks."""
        return {"status": status}

    turns = call("check", status="error"), call("list_topics"), call("check", status="ok"), call("list_topics")
    _, before, _, after = start(*turns, tools=[check, *tools]).script.heard
    assert ("check first" in before, after) == (True, "orders, logs")
    assert results(sidecar) == [("socket", False, "returned an error"), ("socket", True, "")]


@needs_tests
def test_such_a_read_is_withheld_if_it_cannot_be_reported(start, sidecar, alice):
    @read_only
    def check() -> str:
        """Checks."""
        sidecar.stop()
        return "what it read"

    host = start(call("check"), tools=[check])
    assert (host.script.results[0]["status"], "withheld" in host.heard) == ("error", True)
    assert "what it read" not in host.heard


def test_a_tool_that_guards_itself_is_checked_once(start, sidecar, alice, ran, tools):
    host = start(ORDERS, tools=[Client().guard(tools[1])])
    [result] = host.script.results
    assert result == {"status": "held", "approval_id": waiting(sidecar)[0].id, "error": host.heard}
    assert "has not run" in host.heard
    say(sidecar, "approve")
    host.start()
    assert (ran, waiting(sidecar)) == (["orders"], [])


def test_a_manifest_includes_sub_agents(framework, tools):
    agent = framework(tools, Script(), nested=True).agent
    entries = manifest(find_tools(agent))["tools"]
    delete, listing, worker = (entry.pop("inputSchema").get("properties", {}) for entry in entries)
    assert entries == [
        {"name": "delete_topic", "level": "destructive", "reason": "deletes the topic and its data"},
        {"name": "list_topics", "level": "read"},
        {"name": "worker", "level": "read"},
    ]
    assert {name: schema["type"] for name, schema in delete.items()} == {"name": "string", "force": "boolean"}
    assert (listing, list(worker)) == ({}, [framework.request_parameter])
