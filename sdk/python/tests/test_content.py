"""Tools whose arguments say what a call does. None of them runs the command that it is given."""

import json
import pickle

import pytest
from agents import function_tool
from langchain_core.tools import tool as langchain_tool

from common import ALICE, THREAD, approve, checks, denied, finish, held, policy, results, waiting, with_policy
from hosts import Script, call
from hosts.adk import Adk
from hosts.langchain import AsyncLangChain, LangChain
from hosts.openai_agents import OpenAiAgents
from hosts.pydantic_ai import PydanticAi
from sayso import Client, SaysoError, SidecarError, acting_for, confirm, destructive, read_only, take_grant
from sayso import _wire as pb
from sayso._manifest import find_tools, manifest
from sayso.testing import Sidecar, assert_writes_declared

READ, WRITE = "echo hi", "echo hi > notes.txt"
AS_READ, AS_DESTRUCTIVE = read_only(shell="command"), destructive("runs a command", shell="command")

either_level = pytest.mark.parametrize("declare", [AS_READ, AS_DESTRUCTIVE], ids=["read", "destructive"])
frameworks = pytest.mark.parametrize("framework", [Adk, LangChain, AsyncLangChain, OpenAiAgents, PydanticAi])


@pytest.fixture
def bash(ran):
    def bash(command: str = WRITE) -> str:
        """Runs a command."""
        ran.append(command)
        return "done"

    return bash


@either_level
def test_the_command_decides_the_level(sidecar, alice, either, declare, bash, ran):
    run = sidecar.client.guard(either(declare(bash)))
    finish(run(READ))
    assert (ran, results(sidecar)) == ([READ], [])

    approval = held(run)
    assert approval.arguments == {"command": WRITE}
    assert any("notes.txt" in effect for effect in approval.effects)
    approve(sidecar, approval)
    finish(run(WRITE))
    assert (ran, results(sidecar)) == ([READ, WRITE], [("socket", True, "")])


@frameworks
@either_level
def test_an_adapter_judges_the_command_and_its_default(sidecar, framework, declare, bash, ran):
    host = framework([declare(bash)], Script(call("bash", command=READ), call("bash")))
    with acting_for(ALICE, conversation=THREAD, labels={"ticket": "OPS-7"}):
        host.start()
        [approval] = waiting(sidecar)
        assert (ran, approval.arguments, approval.labels) == ([READ], {"command": WRITE}, {"ticket": "OPS-7"})
        approve(sidecar, approval)
        host.resume()
    assert ran.count(WRITE) == 1
    assert results(sidecar) == [("socket", True, "")]


def test_a_graph_that_cannot_pause_asks_nobody(sidecar, alice, bash):
    host = LangChain([AS_READ(bash)], Script(call("bash")))
    host.build(checkpointer=lambda: None)
    with pytest.raises(RuntimeError, match="give it a checkpointer"):
        host.start()
    assert not any(event.approval_id for event in checks(sidecar))


def test_nothing_runs_while_the_sidecar_is_down(sidecar, alice, bash, ran):
    run = sidecar.client.guard(AS_READ(bash))
    sidecar.stop()
    with pytest.raises(SidecarError):
        run(READ)
    assert ran == []


def test_only_a_call_that_is_no_read_has_a_grant(sidecar, alice):
    run = sidecar.client.guard(AS_DESTRUCTIVE(lambda command: take_grant()), name="bash")
    with pytest.raises(SaysoError, match="no grant"):
        run(READ)
    approve(sidecar, held(run, WRITE))
    grant = run(WRITE)
    with sidecar.client.redeem(grant.token, grant.tool, grant.arguments) as redeemed:
        assert redeemed.arguments == {"command": WRITE}


def test_a_command_that_is_none_is_held(sidecar, alice):
    assert held(sidecar.client.guard(AS_READ(lambda command=None: None), name="bash")).level == "confirm"


def test_star_args_are_a_programs_words(sidecar, alice):
    run = sidecar.client.guard(confirm("runs sh", argv="words", program="sh")(lambda *words: "ran"), name="sh")
    assert run("-c", READ) == "ran"
    assert held(run, "-c", WRITE).effects


@with_policy(rules=[{"name": "no-changes", "tools": ["bash"], "when": 'level != "read"', "effect": "deny"}])
def test_a_denial_has_the_effects(sidecar, alice, bash):
    error = pickle.loads(pickle.dumps(denied(sidecar.client.guard(AS_READ(bash)))))
    assert any("notes.txt" in effect for effect in error.effects)


@confirm("does it all", argv="args", program="echo", sql="query", dialect="postgres", writes="target", urls=["a", "b"])
def everything(args, query, target, a, b): ...


def test_each_option_is_sent(sidecar, alice):
    held(sidecar.client.guard(everything), [], "SELECT 1", "notes.txt", [], [])
    assert checks(sidecar)[0].inputs.declared_content == pb.ContentArguments(
        argv="args", program="echo", sql="query", dialect="postgres", writes=["target"], urls=["a", "b"]
    )


def test_a_policy_takes_the_manifest(tmp_path, alice, bash):
    @read_only(reads="path", argv="words")
    def show(path, words): ...

    exported = manifest(find_tools([AS_DESTRUCTIVE(bash), everything, show]))
    entries = [{key: value for key, value in entry.items() if key != "inputSchema"} for entry in exported["tools"]]
    assert entries == [
        {"name": "bash", "level": "destructive", "reason": "runs a command", "shell": "command"},
        {
            "name": "everything",
            "level": "confirm",
            "reason": "does it all",
            "argv": {"argument": "args", "program": "echo"},
            "sql": {"argument": "query", "dialect": "postgres"},
            "writes": ["target"],
            "urls": ["a", "b"],
        },
        {"name": "show", "level": "read", "argv": {"argument": "words"}, "reads": ["path"]},
    ]
    (tmp_path / "tools.json").write_text(json.dumps(exported))
    with Sidecar(policy(manifests=[str(tmp_path / "tools.json")])) as listing:
        run = listing.client.guard(bash)
        assert run(READ) == "done"
        assert held(run).effects


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shell": "cmd"}, "`bash` has no parameter `cmd` to read; it has command"),
        ({"reads": ["command", "path"]}, "no parameter `path`"),
        ({"shell": ["command"]}, "`shell` takes a name"),
        ({"shell": ""}, "`shell` takes a name"),
        ({"urls": True}, "`urls` takes a name"),
        ({"sql": "command"}, "needs a `dialect`"),
        ({"sql": "command", "dialect": "oracle"}, "postgres, mysql or sqlite"),
        ({"dialect": "mysql"}, "needs `sql`"),
        ({"program": "kubectl"}, "needs `argv`"),
        ({"writes": "command"}, "is not @read_only"),
        ({"shel": "command"}, "no option `shel`"),
    ],
)
def test_a_bad_option_is_refused(bash, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_only(**options)(bash)


@pytest.mark.parametrize("wrap", [langchain_tool, function_tool])
def test_a_frameworks_tool_has_its_functions_parameters(bash, wrap):
    AS_READ(wrap(bash))
    with pytest.raises(ValueError, match="no parameter `cmd`"):
        read_only(shell="cmd")(wrap(bash))


def test_keywords_are_read_by_their_own_names(sidecar, alice):
    assert sidecar.client.guard(AS_READ(lambda **options: "ran"), name="bash")(command=READ) == "ran"
    with pytest.raises(ValueError, match="no parameter `options`"):
        read_only(shell="options")(lambda **options: None)


def test_the_command_cannot_be_ignored(bash):
    with pytest.raises(ValueError, match="cannot ignore `command`"):
        Client().guard(AS_READ(bash), ignore=["command"])


def test_a_judged_tool_may_be_named_like_a_write():
    @AS_READ
    def delete_with(command): ...

    @read_only(reads="path")
    def delete_file(path): ...

    with pytest.raises(AssertionError, match=r"^`delete_file` is named like a write, but is @read_only$"):
        assert_writes_declared([delete_with, delete_file])
