"""Calls that wait for a person, and what the audit hears of their results."""

import pytest

from mcp_proxy.wire import MODERN, RAN, is_held, refusal
from support.process import eventually


@pytest.fixture
def patient(start_proxy):
    return start_proxy("--wait=10m")


def test_a_held_call_shows_progress_while_others_go_on_and_runs_once_approved(patient, gate):
    held = patient.begin("erase", _meta={"progressToken": "mine"})
    steps = [patient.take(lambda message: message.get("method") == "notifications/progress") for _ in range(2)]
    assert [step["params"]["progressToken"] for step in steps] == ["mine", "mine"]
    assert steps[0]["params"]["progress"] < steps[1]["params"]["progress"]
    assert patient.call("look") == RAN
    assert patient.ran() == ["look"]

    gate.approve()
    assert patient.answer(held)["result"] == RAN
    assert patient.ran() == ["look", "erase"]


def test_a_rejection_reaches_the_model(patient, gate):
    held = patient.begin("erase")
    gate.answer("reject", "--message=use the archive")
    assert "use the archive" in refusal(patient.answer(held)["result"])
    assert patient.ran() == []
    assert patient.unread == [], "no progress was asked for"


def test_a_retry_finds_the_same_approval_even_through_another_proxy_and_spends_it(start_proxy, gate):
    first, second = start_proxy("--wait=50ms"), start_proxy("--wait=0s")
    assert is_held(first.call("erase", {"path": "a"}))
    assert is_held(first.call("erase", {"path": "a"}))
    assert len(gate.events("approval_requested")) == 1

    gate.approve()
    assert is_held(second.call("erase", {"path": "b"}))
    assert second.call("erase", {"path": "a"}) == RAN
    assert is_held(second.call("erase", {"path": "a"}))
    assert (first.ran(), second.ran()) == ([], ["erase"])


def test_one_approval_runs_one_of_two_equal_calls(patient, gate):
    calls = [patient.begin("erase"), patient.begin("erase")]
    gate.until("checked", 2)
    gate.approve()
    assert [patient.answer(call)["result"] for call in calls].count(RAN) == 1
    assert patient.ran() == ["erase"]


@pytest.mark.parametrize("is_waiting", [True, False], ids=["while it waits", "at once"])
def test_a_cancelled_call_withdraws_its_approval_and_never_runs(patient, gate, is_waiting):
    held = patient.begin("erase")
    if is_waiting:
        gate.until("approval_requested")
    patient.send("notifications/cancelled", params={"requestId": held})
    gate.until("approval_cancelled")

    assert gate.approve(check=False).returncode != 0
    assert patient.ran() == []
    assert not any("cancelled" in line for line in patient.received())
    assert patient.unread == []


def test_the_server_hears_of_a_cancellation_once_it_has_the_call(patient, gate):
    running = patient.begin("erase", {"result": "never"})
    gate.approve()
    eventually("the server had the call", patient.ran)
    patient.send("notifications/cancelled", params={"requestId": running})
    assert any("notifications/cancelled" in line for line in patient.received())
    assert "cancelled" in gate.until("result_reported")[0]["message"]


def test_an_id_in_flight_cannot_be_used_again(patient, gate):
    held = patient.begin("erase")
    patient.send("tools/call", id=held, params={"name": "look"})
    assert patient.answer(held)["error"]["code"] == -32600
    gate.approve()
    assert patient.answer(held)["result"] == RAN
    assert patient.ran() == ["erase"]


@pytest.mark.parametrize(
    ("result", "succeeded", "message"),
    [(RAN, True, ""), ({"content": [{"type": "text", "text": "disk full"}], "isError": True}, False, "disk full")],
)
def test_the_audit_has_the_outcome_but_not_the_output(patient, gate, result, succeeded, message):
    held = patient.begin("change", {"result": result})
    gate.approve()
    assert patient.answer(held)["result"] == result
    [event] = gate.until("result_reported")
    assert (event["tool"], event["succeeded"], event.get("message", "")) == ("change", succeeded, message)
    assert event["decision_id"] == gate.events("checked")[-1]["decision_id"]


def test_a_question_from_the_server_is_no_result_and_its_retry_is_asked_about_again(proxy, gate):
    arguments = {"result": {"resultType": "input_required", "requestState": "step 2"}}
    assert is_held(proxy.call("erase", arguments, _meta=MODERN))
    gate.approve()
    assert proxy.call("erase", arguments, _meta=MODERN) == arguments["result"]
    assert is_held(proxy.call("erase", arguments, _meta=MODERN, requestState="step 2"))
    assert proxy.leave() == 0
    assert gate.events("result_reported") == []
