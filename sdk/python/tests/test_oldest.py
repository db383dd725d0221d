"""What differs in the oldest frameworks. It runs with `--oldest`, in an environment of requirements-oldest.txt."""

import importlib.metadata
import importlib.util
import re
import tomllib

import pytest
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.agents.run_config import RunConfig
from google.adk.tools import FunctionTool
from google.genai.types import Content, Part

from common import SDK, questions, say
from hosts import Script, call
from hosts.adk import Adk, LiveAdk
from hosts.deepagents import deep
from test_frameworks_manual import test_the_deepagents_recipe_holds_each_subagents_write  # noqa: F401

ORDERS = call("delete_topic", name="orders")


def test_these_are_the_oldest_versions_that_the_extras_allow():
    extras = tomllib.loads((SDK / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    floors = dict(re.findall(r"([\w-]+)>=([\d.]+)", str(extras)))
    assert len(floors) == 7
    assert {name: importlib.metadata.version(name) for name in floors} == floors


@pytest.mark.usefixtures("sidecar", "alice")
def test_a_live_adk_run_is_refused(ran, tools):
    with pytest.raises(RuntimeError, match="cannot check a live run"):
        LiveAdk(tools, Script(ORDERS)).start()
    host = Adk(tools, Script(ORDERS))
    host.agent.model.model = "gemini-2.5-scripted"
    host.serve(host.agent, unchecked=["code_execution"])
    with pytest.raises(RuntimeError, match="cannot check a live run"):  # This option makes a live run too.
        host.run(Content(role="user", parts=[Part(text="go")]), run_config=RunConfig(support_cfc=True))
    assert ran == []


@pytest.mark.parametrize("required", [True, lambda name, **others: name == "orders"], ids=["always", "by a function"])
def test_adks_own_confirmation_spends_no_approval(sidecar, alice, ran, tools, required):
    host = Adk([FunctionTool(tools[1], require_confirmation=required)], Script(ORDERS))
    host.start()
    assert questions(sidecar) == []
    host.force()
    say(sidecar, "approve")
    host.resume()
    assert ran == []
    host.force()
    assert (ran, len(questions(sidecar))) == (["orders"], 1)


def test_the_adk_adapter_does_not_load_without_its_private_name(monkeypatch):
    monkeypatch.setattr(ReadonlyContext, "__init__", lambda self, invocation_context: None)
    spec = importlib.util.find_spec("sayso.adk")
    with pytest.raises(ImportError, match=r"cannot guard this version.*`_invocation_context`"):
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


@pytest.mark.usefixtures("sidecar", "alice")
def test_a_deepagents_subagent_needs_its_own_middleware(ran, tools):
    with pytest.raises(TypeError, match="`delete_topic` belongs to the sub-agent `general-purpose`"):
        deep(tools, "general-purpose", ORDERS).start()
    assert ran == []
