"""What a guard reports of a tool's result."""

from types import SimpleNamespace

import pytest

from common import approve, denied, finish, held, results, with_policy
from sayso import Client, SidecarError, confirm, read_only

pytestmark = pytest.mark.usefixtures("alice")
FAILED, SUCCEEDED = ("socket", False, "returned an error"), ("socket", True, "")
needs_a_check = with_policy(
    rules=[
        {
            "name": "passed",
            "tools": ["check"],
            "effect": "mark",
            "mark": {"name": "ok", "for": "1h", "after": "success"},
        },
        {"name": "first", "tools": ["ship"], "unless": 'marked("ok")', "effect": "deny"},
    ]
)


def run_approved(sidecar, client, function):
    restart = client.guard(confirm("restarts it")(function), name="restart")
    approve(sidecar, held(restart))
    return finish(restart())


def test_the_usual_signs_of_a_failure(sidecar, either):
    failures = [
        {"status": "error"},
        {"status": "ERROR", "error_details": "stuck"},
        {"error": "stuck"},
        {"isError": True, "content": []},
        '{"status": "error"}',
        SimpleNamespace(status="error"),
        SimpleNamespace(is_error=True),
    ]
    successes = [None, "error", "{not JSON", {"error": None}, {"status": 500}, [{"status": "error"}]]
    for result in (*failures, *successes):
        assert run_approved(sidecar, sidecar.client, either(lambda: result)) is result  # noqa: B023
    assert results(sidecar) == [FAILED] * len(failures) + [SUCCEEDED] * len(successes)


def test_a_hosts_test_that_raises_counts_as_a_failure_and_the_result_is_still_returned(sidecar):
    with Client(is_failure=lambda tool, result: result["hunter2"]) as client:
        assert run_approved(sidecar, client, lambda: {}) == {}
    assert results(sidecar) == [("socket", False, "its result could not be judged: KeyError")]


@needs_a_check
def test_only_a_read_that_a_rule_waits_for_is_reported(sidecar, either):
    check = sidecar.client.guard(read_only(either(lambda status: {"status": status})), name="check")
    ship = sidecar.client.guard(read_only(either(lambda: "shipped")), name="ship")
    finish(check("error"))
    assert denied(ship).reason == "rule_denied"
    finish(check("ok"))
    assert (finish(ship()), results(sidecar)) == ("shipped", [FAILED, SUCCEEDED])


@needs_a_check
def test_such_a_read_is_withheld_if_it_cannot_be_reported(sidecar, either):
    check = sidecar.client.guard(read_only(either(lambda: sidecar.stop())), name="check")
    with pytest.raises(SidecarError, match="withheld"):
        finish(check())
