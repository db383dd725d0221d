"""`python -m sayso manifest`."""

import json
import sys
from types import SimpleNamespace

import pytest

from common import ALICE, THREAD, denied, held, policy
from sayso import _manifest, acting_for, confirm, read_only
from sayso._adapter import FoundTool, declaration_of
from sayso.testing import Sidecar
from sayso.testing._binary import find_binary
from support.process import environment, run

TOOLS = """
from os.path import join
from sayso import Client, confirm, destructive, read_only

print("noise")

@read_only(role="operator")
def get_config(): ...

@Client().guard(name="kafka.delete", ignore=["cluster"])
@destructive("deletes the topic")
def delete_topic(name: str, cluster=None): ...

def forgotten(): ...

clash = [get_config, confirm("edits it")(Client().guard(lambda: None, name="get_config"))]
"""


@pytest.fixture
def export(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    command = [sys.executable, "-m", "sayso", "manifest"]
    return lambda *words: run([*command, *words], environment(tmp_path), cwd=tmp_path, check=False)


def test_a_module_is_exported_and_a_forgotten_tool_named(export):
    done = export("tools")
    nothing = {"type": "object", "properties": {}, "required": []}
    name = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    assert json.loads(done.stdout)["tools"] == [
        {"name": "get_config", "level": "read", "role": "operator", "inputSchema": nothing},
        {"name": "kafka.delete", "level": "destructive", "reason": "deletes the topic", "inputSchema": name},
    ]
    assert done.stderr == "noise\nwarning: `forgotten` has no decorator, so it is left out\n"


def test_the_sidecar_enforces_what_was_exported(export, tmp_path):
    assert export("tools", "--output", "tools.json").returncode == 0
    (tmp_path / "policy.yaml").write_text(policy(manifests=["tools.json"], unlisted_tools="deny"))
    with Sidecar(tmp_path / "policy.yaml") as sidecar, acting_for(ALICE, conversation=THREAD):
        assert held(sidecar.client.guard(read_only(lambda: None), name="kafka.delete")).level == "destructive"
        assert denied(sidecar.client.guard(read_only(lambda: None), name="forgotten")).reason == "unknown_tool"


@pytest.mark.parametrize(("argument", "findings"), [("name", []), ("topic", ["no-such-argument"])])
def test_lint_knows_which_arguments_a_rule_may_name(export, tmp_path, argument, findings):
    export("tools", "--output", "tools.json")
    rule = {"name": "keep", "tools": ["kafka.delete"], "when": f'args.{argument} == "orders"', "effect": "deny"}
    (tmp_path / "policy.yaml").write_text(policy(manifests=["tools.json"], rules=[rule]))
    command = [find_binary(), "policy", "lint", "policy.yaml", "--format", "json"]
    done = run(command, environment(tmp_path), cwd=tmp_path, check=False)
    assert [finding["check"] for finding in json.loads(done.stdout)["findings"]] == findings


def test_two_tools_of_one_name_have_the_arguments_of_both():
    def schema(*functions):
        [entry] = _manifest.manifest(_manifest.find_tools(list(map(read_only, functions))))["tools"]
        return sorted(entry["inputSchema"]["properties"]), entry["inputSchema"].get("additionalProperties")

    assert schema(lambda topic: None, lambda queue: None) == (["queue", "topic"], None)
    assert schema(lambda topic: None, lambda **options: None) == (["topic"], True)


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ("tools:clash", "declared differently"),
        ("absent", "No module"),
        ("tools:TOOLS", "no attribute"),
        ("tools:__name__", "cannot find the tools of a str"),
    ],
)
def test_a_bad_target_writes_nothing(export, tmp_path, target, problem):
    done = export(target, "-o", "tools.json")
    assert (done.returncode, problem in done.stderr) == (2, True)
    assert not (tmp_path / "tools.json").exists()


class Agent:
    def __init__(self, tool, *sub_agents):
        self.tool, self.sub_agents = tool, list(sub_agents)


def test_an_adapter_leads_the_way_through_sub_agents(monkeypatch):
    def walk(agent):
        return [FoundTool(agent.tool, declaration_of(confirm("acts")(lambda: None))), *agent.sub_agents]

    monkeypatch.setitem(sys.modules, "an_adapter", SimpleNamespace(_walk=walk, __spec__=object()))
    monkeypatch.setitem(_manifest._ADAPTERS, __name__, "an_adapter")
    inner = Agent("inner")
    root = Agent("root", Agent("middle", inner))
    inner.sub_agents.append(root)
    assert [tool.name for tool in _manifest.find_tools(root)] == ["inner", "middle", "root"]
