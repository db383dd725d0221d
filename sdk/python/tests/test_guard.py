"""Decorators and `guard`."""

import inspect
import pickle

import pytest

from common import ALICE, BOB, CAROL, THREAD, approve, checks, denied, finish, held, reject, results, with_policy
from sayso import ArgumentError, Client, acting_for, confirm, destructive, read_only

pytestmark = pytest.mark.usefixtures("alice")


def test_a_read_runs_at_once_and_reports_nothing(sidecar, either):
    @sidecar.client.guard
    @either
    @read_only
    def list_topics(prefix):
        return [f"{prefix}ders"]

    assert finish(list_topics("or")) == ["orders"]
    [check] = checks(sidecar)
    assert (check.tool, check.requester, check.conversation) == ("list_topics", ALICE, THREAD)
    assert results(sidecar) == []


def test_an_approval_runs_that_call_once(sidecar, either, delete_topic, ran):
    delete = sidecar.client.guard(either(delete_topic))
    approval = held(delete, "orders")
    assert (approval.state, approval.level) == ("pending", "destructive")
    assert approval.reason == "deletes the topic and its data"
    approve(sidecar, approval)
    assert held(delete, "payments").id != approval.id
    assert ran == []

    assert finish(delete("orders")) == "deleted orders"
    assert held(delete, "orders").id != approval.id
    assert ran == ["orders"]
    assert results(sidecar) == [("socket", True, "")]


def test_a_rejection_carries_its_message(sidecar, delete, ran):
    reject(sidecar, held(delete, "orders"), "not on a Friday")
    error = denied(delete, "orders")
    assert (error.reason, error.approval.rejection) == ("approval_rejected", "not on a Friday")
    assert "not on a Friday" in str(error)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.approval) == (str(error), error.approval)
    assert ran == []


def test_a_failure_is_reported_without_its_text(sidecar, either):
    @sidecar.client.guard
    @either
    @confirm("restarts it")
    def restart():
        raise KeyError("hunter2")

    approve(sidecar, held(restart))
    with pytest.raises(KeyError):
        finish(restart())
    assert results(sidecar) == [("socket", False, "KeyError")]


def test_a_result_outlives_a_failed_report(sidecar, either, caplog):
    @sidecar.client.guard
    @either
    @confirm("restarts it")
    def restart():
        sidecar.stop()
        return "done"

    approve(sidecar, held(restart))
    assert finish(restart()) == "done"
    assert "was not recorded" in caplog.text


def test_a_forgotten_decorator_is_an_unknown_tool(sidecar, ran):
    assert denied(sidecar.client.guard(lambda: ran.append(1), name="wipe")).reason == "unknown_tool"
    assert ran == []


def test_levels_and_roles_reach_the_sidecar(sidecar, delete):
    @sidecar.client.guard
    @read_only(role="operator")
    def get_config():
        return "config"

    with acting_for(BOB, conversation=THREAD):
        assert get_config() == "config"
        assert denied(delete, "orders").reason == "role_too_low"
    with acting_for(CAROL, conversation=THREAD):
        assert denied(get_config).reason == "role_too_low"


@with_policy(
    tools={"restart": {"level": "confirm"}},
    rules=[
        {"name": "alone", "tools": ["restart"], "effect": "unattended"},
        {"name": "calm", "effect": "limit", "limit": {"calls": 1, "per": "10m", "by": "agent"}},
    ],
)
def test_a_limit_says_when_to_retry(sidecar):
    restart = sidecar.client.guard(lambda: "done", name="restart")
    assert restart() == "done"
    assert 0 < denied(restart).retry_after <= 600


def test_every_spelling_of_a_call_is_one_approval(sidecar, delete):
    first = held(delete, "orders")
    assert first.arguments == {"name": "orders", "force": False}
    assert held(delete, "orders", False).id == held(delete, force=False, name="orders").id == first.id


def test_variadic_arguments_are_checked_and_passed(sidecar):
    @sidecar.client.guard
    @confirm("labels them")
    def label(kind, /, *names, dry=True, **labels):
        return kind, names, dry, labels

    approval = held(label, "pod", "a", "b", team="web")
    assert approval.arguments == {"kind": "pod", "names": ["a", "b"], "dry": True, "team": "web"}
    approve(sidecar, approval)
    assert label("pod", "a", "b", team="web") == ("pod", ("a", "b"), True, {"team": "web"})
    with pytest.raises(ArgumentError, match="`kind` is given both"):
        label("secret", kind="pod")


def test_self_and_ignored_parameters_are_passed_unchecked(sidecar):
    class Cluster:
        @sidecar.client.guard(ignore=["pool"])
        @confirm("drains it")
        def drain(self, node, pool):
            return self, pool

    cluster, pool = Cluster(), object()
    approval = held(cluster.drain, "a", pool)
    assert approval.arguments == {"node": "a"}
    approve(sidecar, approval)
    assert cluster.drain("a", pool) == (cluster, pool)


def test_a_plain_function_cannot_hide_an_argument_named_self(sidecar):
    @sidecar.client.guard
    @confirm("follows a link")
    def follow(self): ...

    assert held(follow, "/pods/1").arguments == {"self": "/pods/1"}


def test_the_decorator_may_go_above_the_guard(sidecar):
    @destructive("wipes it")
    @sidecar.client.guard
    def wipe(): ...

    assert held(wipe).level == "destructive"


def test_a_changed_preview_asks_again(sidecar, either):
    replicas = {"web": 2}

    @sidecar.client.guard
    @either
    @confirm("scales it", preview=either(lambda name, count: (str(replicas[name]), str(count))))
    def scale(name, count, note=""):
        replicas[name] = count

    approval = held(scale, "web", 5)
    assert approval.preview == ("2", "5")
    approve(sidecar, approval)
    replicas["web"] = 9
    assert held(scale, "web", 5).preview == ("9", "5")


async def async_preview():
    return "a", "b"


@pytest.mark.parametrize(("preview", "problem"), [(lambda: "ab", "two strings"), (async_preview, "cannot be async")])
def test_a_bad_preview_stops_the_call(sidecar, ran, preview, problem):
    tool = sidecar.client.guard(read_only(preview=preview)(lambda: ran.append(1)))
    with pytest.raises(TypeError, match=problem):
        tool()
    assert ran == []


def test_the_signature_is_kept():
    def scale(name: str, count: int = 1) -> str:
        """Scales it."""

    assert confirm("scales it")(scale) is scale
    guarded = Client().guard(scale)
    assert inspect.signature(guarded) == inspect.signature(scale)
    assert (guarded.__name__, guarded.__doc__, guarded.__annotations__) == (
        "scale",
        "Scales it.",
        scale.__annotations__,
    )


def generator():
    yield


@pytest.mark.parametrize(
    ("mistake", "problem"),
    [
        (lambda: confirm(lambda: None), "needs a reason"),
        (lambda: destructive(" "), "needs a reason"),
        (lambda: read_only("why"), "takes no reason"),
        (lambda: confirm("x", role="root"), "role must be"),
        (lambda: read_only(destructive("x")(lambda: None)), "already declared"),
        (lambda: Client().guard(generator), "is a generator"),
        (lambda: Client().guard(object()), "takes a function"),
        (lambda: Client().guard(Client().guard(lambda: None)), "guarded already"),
        (lambda: Client().guard(lambda: None, ignore=["pool"]), "no parameter `pool`"),
    ],
)
def test_a_mistake_shows_when_the_tool_is_defined(mistake, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        mistake()


def test_a_coroutine_cannot_escape_a_sync_guard(sidecar):
    with pytest.raises(TypeError, match="outside its guard"):
        sidecar.client.guard(read_only(lambda: async_preview()))()
