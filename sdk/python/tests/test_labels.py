"""The labels that a host attaches to its calls."""

import queue

import pytest

from common import ALICE, THREAD, approve, denied, held, waiting, with_policy
from hosts import Script, call
from hosts.adk import Adk
from hosts.langchain import LangChain
from hosts.openai_agents import OpenAiAgents
from hosts.pydantic_ai import PydanticAi
from sayso import Client, IdentityError, acting_for, read_only
from sayso._context import resuming
from support.process import PATIENCE_SECONDS


def labelled(**labels):
    return acting_for(ALICE, conversation=THREAD, labels=labels)


def approved(sidecar, tool, name, **labels):
    with labelled(**labels):
        approval = held(tool, name)
    approve(sidecar, approval)
    return approval


@with_policy(rules=[{"name": "not-prod", "tools": ["*"], "when": 'labels.env == "prod"', "effect": "deny"}])
def test_a_rule_sees_them(sidecar, delete):
    with labelled(env="prod"):
        assert denied(delete, "orders").approval is None
    with labelled(env="test"):
        assert held(delete, "orders").labels == {"env": "test"}


def test_an_approval_holds_only_under_its_own(sidecar, delete):
    approval = approved(sidecar, delete, "orders", env="test")
    with labelled(env="prod"):
        assert held(delete, "orders").id != approval.id
    with labelled(env="test"):
        assert delete("orders") == "deleted orders"


def test_another_host_resumes_with_them(sidecar, delete, delete_topic):
    def resume(answers):
        run = other.guard(delete_topic)
        seen.put((answers.labels, run("orders"), held(run, "logs").labels))

    seen = queue.Queue()
    approved(sidecar, delete, "orders", env="test")
    with Client() as other, other.subscribe(resume):
        assert seen.get(timeout=PATIENCE_SECONDS) == ({"env": "test"}, "deleted orders", {"env": "test"})


def test_where_answers_differ_each_has_its_own_and_no_other_write_is_made(sidecar, delete):
    with resuming([approved(sidecar, delete, "orders", env="prod"), approved(sidecar, delete, "logs", env="test")]):
        assert (delete("orders"), delete("logs")) == ("deleted orders", "deleted logs")
        assert denied(delete, "more").reason == "unknown_requester"


def test_a_label_with_a_secret_must_be_given_again(sidecar, delete):
    with resuming([approved(sidecar, delete, "orders", password="correct-horse-battery")]):
        assert denied(delete, "orders").reason == "approval_mismatch"
        with labelled(password="correct-horse-battery"):
            assert delete("orders") == "deleted orders"


@pytest.mark.parametrize("framework", [Adk, LangChain, OpenAiAgents, PydanticAi])
def test_an_adapter_resumes_with_them(sidecar, framework, tools, ran):
    host = framework(tools, Script(call("delete_topic", name="orders")))
    with labelled(env="test"):
        host.start()
    [approval] = waiting(sidecar)
    approve(sidecar, approval)
    with resuming([approval]):
        host.resume()
    assert ran == ["orders"]


def test_a_tool_cannot_change_them(sidecar):
    @sidecar.client.guard
    @read_only
    def relabel():
        with labelled(env="test"):
            pass

    with labelled(env="prod"), pytest.raises(IdentityError):
        relabel()


def test_they_are_text():
    with pytest.raises(TypeError, match="must be text"):
        labelled(ticket=7)
