"""A person changes a held call: the old one never runs, and the changed one runs once with no second question."""

import json
import pickle
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

from common import (
    ALICE,
    BOB,
    THREAD,
    approve,
    change,
    denied,
    finish,
    held,
    questions,
    reject,
    results,
    waiting,
    with_policy,
)
from hosts import Script, call
from hosts.adk import Adk, LiveAdk
from hosts.langchain import AsyncLangChain, LangChain
from hosts.openai_agents import OpenAiAgents, StreamingOpenAiAgents
from hosts.pydantic_ai import PydanticAi, StreamingPydanticAi
from sayso import AsyncClient, CallChanged, Denied, acting_for, confirm
from sayso._context import resuming
from support.process import PATIENCE_SECONDS, eventually

FIVE, THREE = ({"replicas": replicas, "namespace": "web"} for replicas in (5, 3))
PASSWORD = "correct-horse-battery"
needs_bob_too = with_policy(
    rules=[{"name": "two", "tools": ["scale"], "effect": "require_approval", "quorum": {"others": 1}}]
)
frameworks = pytest.mark.parametrize("framework", [Adk, LangChain, AsyncLangChain, OpenAiAgents, PydanticAi])
flat_and_nested = pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])


def ordered_by(text):
    """The arguments with which a message tells the model to call, if it does."""
    return json.loads(text.rpartition("\n\n")[2]) if "exactly these arguments" in text else None


class Obedient(Script):
    """Calls `scale`, and calls it again whenever a result tells it to."""

    def __init__(self, **arguments):
        super().__init__(call("scale", **arguments))

    def next(self, results):
        calls = super().next(results)
        if self.heard and (arguments := ordered_by(self.heard[-1])):
            return Script(call("scale", **arguments)).next([])
        return calls


@pytest.fixture
def current():
    return {"replicas": 1}


@pytest.fixture
def scale(ran, current):
    """Not yet guarded. It has a preview and a default."""

    @confirm("changes the replica count", preview=lambda replicas: (str(current["replicas"]), str(replicas)))
    def scale(replicas: int, namespace: str = "web") -> str:
        """Scales."""
        ran.append(replicas)
        return f"scaled to {replicas}"

    return scale


def bob_approves(sidecar, approval):
    assert sidecar.client.record_decision(BOB, approval.id, approve=True).outcome == "recorded"


def claimed(sidecar, handler):
    """Lets a host handle one claim, and returns its answers."""
    claims = queue.Queue()

    def handle(answers):
        handler(answers)
        claims.put(answers)

    with sidecar.client.subscribe(handle):
        return claims.get(timeout=PATIENCE_SECONDS)


def test_a_guard_raises_the_new_arguments(sidecar, alice, either, scale, ran):
    scale = sidecar.client.guard(either(scale))
    approval = held(scale, 5)
    changed = change(sidecar, approval, replicas=3)
    error = pickle.loads(pickle.dumps(denied(scale, 5)))
    assert (type(error), error.reason, error.arguments, ran) == (CallChanged, "approval_changed", THREE, [])
    assert (error.approval.changed_to_id, changed.changed_from_id) == (changed.id, approval.id)
    assert finish(scale(**error.arguments)) == "scaled to 3"
    assert (ran, questions(sidecar)) == ([3], [FIVE, THREE])
    assert held(scale, 3).id != changed.id


@needs_bob_too
def test_a_waiting_guard_raises_and_then_waits_for_the_rest_of_the_quorum(sidecar, alice, either, scale, ran):
    scale = sidecar.client.guard(either(scale), wait=60)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(copy_context().run, lambda: finish(scale(5)))
        eventually("the question", lambda: waiting(sidecar))
        changed = change(sidecar, waiting(sidecar)[0], replicas=3)
        arguments = denied(first.result).arguments
        second = pool.submit(copy_context().run, lambda: finish(scale(**arguments)))
        eventually("the changed call's check", lambda: any(a.arguments == THREE for a in sidecar.score().attempts))
        assert (ran, len(changed.waiting_for)) == ([], 1)
        bob_approves(sidecar, changed)
        assert second.result() == "scaled to 3"
    assert (ran, questions(sidecar)) == ([3], [FIVE, THREE])


def test_a_changed_call_asks_again_if_what_the_person_saw_is_out_of_date(sidecar, alice, scale, current, ran):
    scale = sidecar.client.guard(scale)
    change(sidecar, held(scale, 5), replicas=3)
    current["replicas"] = 9
    assert (held(scale, 3).preview, ran) == (("9", "3"), [])


@with_policy(rules=[{"name": "not-zero", "when": "args.replicas == 0", "effect": "deny"}])
def test_the_async_client_changes_a_call_unless_the_policy_denies_that(sidecar, alice, scale):
    approval = held(sidecar.client.guard(scale), 5)
    client = AsyncClient(sidecar.address, state_dir=sidecar.state_dir)
    try:
        assert finish(client.record_change(ALICE, approval.id, {"replicas": 0})).outcome == "refused"
        assert waiting(sidecar) == [approval]
        assert finish(client.record_change(ALICE, approval.id, {"replicas": 3})).approvals[0].arguments == THREE
    finally:
        client.close()


def test_a_handler_makes_the_changed_call_once_for_its_own_requester_and_labels(sidecar, scale, ran):
    scale = sidecar.client.guard(scale)
    with acting_for(ALICE, conversation=THREAD, labels={"env": "prod"}):
        change(sidecar, held(scale, 5), replicas=3)
    with acting_for(BOB, conversation=THREAD):  # With two requesters, a call that is tied to no answer acts for nobody.
        approve(sidecar, held(scale, 7))
    answers = claimed(sidecar, lambda answers: None)
    [changed] = [approval for approval in answers.approvals if approval.changed_to_id]
    with resuming(answers.approvals):
        assert denied(scale, 5).arguments == changed.changed_arguments == THREE
        assert scale(**changed.changed_arguments) == "scaled to 3"
        assert denied(scale, 3).reason == "approval_used"
    assert ran == [3]


@needs_bob_too
def test_a_prompt_asks_once_for_a_changed_call_that_has_its_own_answer(sidecar, alice, scale):
    bob_approves(sidecar, change(sidecar, held(sidecar.client.guard(scale), 5), replicas=3))
    prompt = claimed(sidecar, lambda answers: None).prompt
    assert (prompt.count("exactly these arguments"), ordered_by(prompt)) == (1, THREE)
    assert "was changed, and did not run. The person said: three is plenty" in prompt


@pytest.mark.parametrize(
    "framework",
    [Adk, LiveAdk, LangChain, AsyncLangChain, OpenAiAgents, StreamingOpenAiAgents, PydanticAi, StreamingPydanticAi],
)
@flat_and_nested
def test_the_model_is_told_and_makes_the_changed_call(framework, sidecar, alice, scale, ran, nested):
    host = framework([scale], Obedient(replicas=5), nested=nested)
    host.start()
    change(sidecar, *waiting(sidecar), replicas=3)
    host.resume()
    told, result = host.script.heard
    assert ("changed the call, saying: three is plenty" in told, result) == (True, "scaled to 3")
    assert (ran, host.paused, questions(sidecar)) == ([3], False, [FIVE, THREE])
    assert results(sidecar) == [("socket", True, "")]


@frameworks
@flat_and_nested
@needs_bob_too
def test_a_changed_call_waits_for_the_rest_of_its_quorum(framework, sidecar, alice, scale, ran, nested):
    host = framework([scale], Obedient(replicas=5), nested=nested)
    host.start()
    changed = change(sidecar, *waiting(sidecar), replicas=3)
    host.resume()
    assert (ran, host.paused, [each.id for each in waiting(sidecar)]) == ([], framework is not Adk, [changed.id])
    bob_approves(sidecar, changed)
    host.resume()
    assert (ran, host.paused, questions(sidecar)) == ([3], False, [FIVE, THREE])


@frameworks
@needs_bob_too
@pytest.mark.parametrize("prompted", [False, True], ids=["resumed", "prompted"])
def test_a_subscriber_hears_of_the_change_and_then_of_the_last_vote(framework, sidecar, scale, ran, prompted):
    def go_on(answers):
        if prompted:
            host.script.turns = [[call("scale", **ordered_by(answers.prompt))]]
            host.start()
        else:
            host.resume()

    host = framework([scale], Obedient(replicas=5))
    with acting_for(ALICE, conversation=THREAD):
        host.start()
    changed = change(sidecar, *waiting(sidecar), replicas=3)
    claimed(sidecar, go_on)
    assert (ran, [each.id for each in waiting(sidecar)]) == ([], [changed.id])
    bob_approves(sidecar, changed)
    claimed(sidecar, go_on)
    assert (ran, host.paused, questions(sidecar)) == ([3], False, [FIVE, THREE])


@frameworks
def test_a_model_that_alters_the_changed_call_is_held(framework, sidecar, alice, scale, ran):
    host = framework([scale], Script(call("scale", replicas=5)))
    host.start()
    change(sidecar, *waiting(sidecar), replicas=3)
    host.script.turns.append([call("scale", replicas=3, namespace="db")])
    host.resume()
    assert (ran, [each.arguments for each in waiting(sidecar)]) == ([], [THREE | {"namespace": "db"}])


def test_a_change_answers_an_openai_tools_own_approval_too(sidecar, alice, scale, ran):
    host = OpenAiAgents([scale], Obedient(replicas=5), own_approval=True)
    host.start()
    change(sidecar, *waiting(sidecar), replicas=3)
    host.resume()
    assert (ran, host.paused) == ([3], False)


@pytest.fixture
def with_password(ran):
    @confirm("changes the replica count")
    def scale(replicas: int, password: str) -> str:
        """Scales."""
        ran.append((replicas, password))
        return "scaled"

    return scale


@frameworks
def test_a_call_that_holds_a_secret_can_be_changed(framework, sidecar, alice, with_password, ran):
    host = framework([with_password], Obedient(replicas=5, password=PASSWORD))
    host.start()
    [approval] = waiting(sidecar)
    assert approval.masked_args_json
    change(sidecar, approval, replicas=3)
    host.resume()
    assert (ran, host.paused, len(questions(sidecar))) == ([(3, PASSWORD)], False, 2)


def test_a_change_whose_arguments_are_gone_is_a_plain_denial(sidecar, alice, with_password):
    scale = sidecar.client.guard(with_password)
    reject(sidecar, change(sidecar, held(scale, 5, PASSWORD), replicas=3))
    error = denied(scale, 5, PASSWORD)
    assert (type(error), error.reason) == (Denied, "approval_changed")


@with_policy(approvals={"rejected_for": "1s"})
def test_an_openai_run_tells_its_approval_from_the_changed_calls(sidecar, alice, with_password, ran):
    host = OpenAiAgents([with_password], Obedient(replicas=5, password=PASSWORD))
    host.start()
    reject(sidecar, change(sidecar, *waiting(sidecar), replicas=3))
    claimed(sidecar, lambda answers: time.sleep(1.1))
    host.resume()
    assert (ran, host.paused, waiting(sidecar)) == ([], False, [])
