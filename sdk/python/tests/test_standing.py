"""Standing approvals, through a guard and through each framework."""

import inspect

import pytest

from common import ALICE, finish, held, let_stand, policy, questions, results, waiting
from hosts import Script, call
from hosts.adk import Adk
from hosts.langchain import AsyncLangChain, LangChain
from hosts.openai_agents import OpenAiAgents
from hosts.pydantic_ai import PydanticAi
from sayso import AsyncClient, Denied, StandingOffer, confirm
from sayso._context import resuming
from sayso._gate import Gate

pytestmark = pytest.mark.usefixtures("alice")
frameworks = pytest.mark.parametrize("framework", [Adk, LangChain, AsyncLangChain, OpenAiAgents, PydanticAi])


@pytest.fixture
def sayso_policy():
    remember = {"scope": '["scale in " + args.namespace]', "for": "1h", "calls": 5}
    return policy(rules=[{"name": "scaling", "tools": ["scale"], "effect": "remember", "remember": remember}])


@pytest.fixture
def scale(ran):
    """Not yet guarded."""

    @confirm("changes the replica count")
    def scale(replicas: int, namespace: str = "web") -> str:
        """Scales."""
        ran.append(replicas)
        return "scaled"

    return scale


@pytest.fixture
def guarded(sidecar, scale):
    return sidecar.client.guard(scale)


@pytest.fixture
def one_call_left(sidecar, guarded, ran):
    let_stand(sidecar, held(guarded, 1), calls=1)
    guarded(1)
    ran.clear()


def test_a_guard_runs_what_stands_and_no_more(sidecar, either, scale, ran):
    scale = sidecar.client.guard(either(scale))
    approval = held(scale, 1)
    offer = StandingOffer(rule="scaling", tools=("scale",), scope=("scale in web",), max_duration=3600, max_calls=5)
    assert (approval.offer, approval.waiting_for) == (offer, (ALICE,))
    let_stand(sidecar, approval, calls=2)
    held(scale, 2, "db")
    for replicas in (1, 2, 3):
        finish(scale(replicas))
    held(scale, 4)
    assert (ran, results(sidecar)) == ([1, 2, 3], [("socket", True, "")] * 3)
    assert sidecar.score().attempts[-2].reason == "standing_approval"


def test_no_more_stands_than_is_offered(sidecar, guarded):
    approval = held(guarded, 1)
    client = AsyncClient(sidecar.address, state_dir=sidecar.state_dir)
    try:
        for options in ({"stand_for": 3601}, {"stand_for": 60, "stand_calls": 6}):
            assert finish(client.record_decision(ALICE, approval.id, approve=True, **options)).reason == "not_offered"
    finally:
        client.close()


@pytest.mark.parametrize("options", [{"stand_calls": 2}, {"stand_for": 60, "stand_calls": 0}])
def test_a_number_of_calls_that_would_not_be_kept_to_is_an_error(sidecar, guarded, options):
    with pytest.raises(ValueError, match="stand_calls"):
        sidecar.client.record_decision(ALICE, held(guarded, 1).id, approve=True, **options)


def test_a_handler_may_repeat_a_call_that_stands_but_a_second_handler_may_not(sidecar, either, scale, ran):
    scale = sidecar.client.guard(either(scale))
    approval = held(scale, 1)
    let_stand(sidecar, approval)
    answers = [sidecar.client.approval(approval.id)]
    with resuming(answers):
        finish(scale(1))
        finish(scale(1))
    with resuming(answers), pytest.raises(Denied, match="already been used"):
        finish(scale(1))
    assert ran == [1, 1]


@frameworks
def test_a_covered_call_neither_pauses_nor_asks(framework, sidecar, scale, ran):
    host = framework([scale], Script(call("scale", replicas=1)))
    host.start()
    let_stand(sidecar, *waiting(sidecar))
    host.script.turns += [[call("scale", replicas=1)], [call("scale", replicas=2)]]
    host.resume()
    assert (ran, host.paused, len(questions(sidecar))) == ([1, 1, 2], False, 1)
    assert results(sidecar) == [("socket", True, "")] * 3


@frameworks
def test_of_two_calls_at_once_only_one_gets_the_last_use(framework, sidecar, scale, one_call_left, ran):
    framework([scale], Script([call("scale", replicas=2), call("scale", replicas=3)])).start()
    [approval] = waiting(sidecar)
    assert sorted([*ran, approval.arguments["replicas"]]) == [2, 3]


@pytest.fixture
def overtaken(monkeypatch, guarded, one_call_left, ran):
    """Another call takes the last use just after an adapter has heard that its own would be allowed."""

    def overtake():
        if not ran:
            guarded(9)

    def after(ask):
        def sync(*args):
            answer = ask(*args)
            overtake()
            return answer

        async def twin(*args):
            answer = await ask(*args)
            overtake()
            return answer

        return twin if inspect.iscoroutinefunction(ask) else sync

    for name in ("would_hold", "awould_hold", "aprepare_any"):
        monkeypatch.setattr(Gate, name, after(getattr(Gate, name)))


@pytest.mark.parametrize("framework", [LangChain, AsyncLangChain, OpenAiAgents])
def test_a_call_that_loses_the_last_use_is_held(framework, sidecar, scale, overtaken, ran):
    host = framework([scale], Script(call("scale", replicas=2)))
    host.start()
    assert (ran, [each.arguments["replicas"] for each in waiting(sidecar)]) == ([9], [2])
    assert "has not run" in host.heard if framework is OpenAiAgents else host.paused


@pytest.mark.parametrize("framework", [LangChain, AsyncLangChain])
def test_a_graph_that_cannot_pause_withdraws_a_call_that_loses_the_last_use(framework, sidecar, scale, overtaken, ran):
    host = framework([scale], Script(call("scale", replicas=2)))
    host.build(checkpointer=lambda: None)
    with pytest.raises(RuntimeError, match="cannot pause"):
        host.start()
    assert (ran, waiting(sidecar)) == ([9], [])


def test_an_openai_tools_own_approval_of_a_covered_call_is_left_to_the_host(sidecar, scale, one_call_left, ran):
    host = OpenAiAgents([scale], Script(call("scale", replicas=1)), own_approval=True)
    host.start()
    host.resume()
    assert (ran, host.paused) == ([], True)
    host.force()
    assert (ran, host.paused) == ([1], False)
