"""Calls that the server runs as tasks."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcp_proxy.clients import NODE_FOLDER
from mcp_proxy.test_sdks import HERE, reference
from mcp_proxy.wire import MODERN, RAN
from support.process import program, run

WORKING = {"taskId": "t", "status": "working"}
COMPLETED = {"taskId": "t", "status": "completed"}
DISK_FULL = {"content": [{"type": "text", "text": "disk full"}], "isError": True}


def research(gate, *answer):
    """What the official client sees of a task of server-everything, once a person has answered."""
    argv = [program("node"), HERE / "task_client.mjs", *gate.proxy("--wait=10m", "--", *reference("everything"))]
    with ThreadPoolExecutor() as pool:
        client = pool.submit(run, argv, gate.environment(), cwd=NODE_FOLDER)
        gate.answer(*answer)
    return json.loads(client.result().stdout)


def outcomes(gate):
    return [(event["succeeded"], event.get("message", "")) for event in gate.until("result_reported")]


def start_task(proxy, gate, result, **params):
    proxy.answer(proxy.begin("erase", {"result": result}, **params))
    gate.approve()
    assert proxy.call("erase", {"result": result}, **params) == result


def poll(proxy, method, result):
    proxy.ask("test/results", **{method: result})
    assert proxy.ask(method, taskId="t") == result


def test_an_approved_task_runs_and_its_result_is_reported(gate):
    seen = research(gate, "approve", "--yes")
    assert [seen[0]["type"], seen[-1]["type"]] == ["taskCreated", "result"]
    assert outcomes(gate) == [(True, "")]


def test_a_client_that_expects_a_task_can_read_the_rejection(gate):
    [seen] = research(gate, "reject", "--message=ask the harbour master")
    assert "ask the harbour master" in seen["error"]


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [
        ({"tasks/result": RAN}, (True, "")),
        ({"tasks/get": COMPLETED}, (True, "")),
        ({"tasks/get": COMPLETED, "tasks/result": DISK_FULL}, (False, "disk full")),
        ({"tasks/cancel": WORKING | {"status": "cancelled"}}, (False, "the task ended as cancelled")),
        (
            {"tasks/list": {"tasks": [WORKING | {"status": "failed", "statusMessage": "disk full"}]}},
            (False, "the task ended as failed: disk full"),
        ),
    ],
)
def test_the_end_of_a_2025_task_is_reported(proxy, gate, answers, outcome):
    start_task(proxy, gate, {"task": WORKING}, task={})
    poll(proxy, "tasks/get", WORKING)
    for method, result in answers.items():
        poll(proxy, method, result)
    assert outcomes(gate) == [outcome]


@pytest.mark.parametrize("is_notified", [False, True], ids=["polled", "notified"])
@pytest.mark.parametrize(
    ("task", "outcome"),
    [
        (COMPLETED | {"result": RAN}, (True, "")),
        (COMPLETED | {"result": DISK_FULL}, (False, "disk full")),
        (WORKING | {"status": "failed", "error": {"message": "no"}}, (False, "the task ended as failed: no")),
    ],
)
def test_the_end_of_a_2026_task_is_reported_once(proxy, gate, task, outcome, is_notified):
    start_task(proxy, gate, WORKING | {"resultType": "task"}, _meta=MODERN)
    poll(proxy, "tasks/get", COMPLETED | {"taskId": "another", "result": RAN})
    for _ in range(2):
        if is_notified:
            proxy.ask(
                "test/print", line=json.dumps({"jsonrpc": "2.0", "method": "notifications/tasks", "params": task})
            )
        else:
            poll(proxy, "tasks/get", task)
    assert proxy.leave() == 0
    assert outcomes(gate) == [outcome]
    assert "not in the audit" not in proxy.stderr()


def test_a_task_fails_when_its_server_is_ended(proxy, gate):
    start_task(proxy, gate, {"task": WORKING}, task={})
    assert proxy.leave() == 0
    assert outcomes(gate) == [(False, "the server ended before the task did")]
