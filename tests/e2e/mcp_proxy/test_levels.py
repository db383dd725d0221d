"""Where a tool's level comes from: the server's hints, unless the policy knows better."""

import json

import pytest

from mcp_proxy.gate import POLICY, Gate
from mcp_proxy.wire import MODERN, RAN, RECORDER, is_held, refusal
from support.process import environment, run
from support.sidecar import ALICE, SAYSO


@pytest.mark.parametrize("meta", [{}, MODERN], ids=["2025", "2026"])
def test_a_call_before_any_listing_has_its_level_from_any_page(proxy, gate, meta):
    assert proxy.call("last_look", _meta=meta | {"progressToken": 1}) == RAN
    assert is_held(proxy.call("change", _meta=meta))
    assert is_held(held := proxy.call("erase", _meta=meta))

    assert held.get("resultType") == ("complete" if meta else None)
    assert [event["level"] for event in gate.events("checked")] == ["LEVEL_READ", "LEVEL_CONFIRM", "LEVEL_DESTRUCTIVE"]
    assert proxy.ran() == ["last_look"]
    listings = [json.loads(line)["params"] for line in proxy.received() if "tools/list" in line]
    assert [params.get("_meta", {}) for params in listings] == [meta] * 4
    assert proxy.unread == []


def test_a_tool_that_nobody_lists_is_denied(proxy, gate):
    assert "hidden" in refusal(proxy.call("hidden"))
    assert gate.events("checked")[0]["reason"] == "REASON_UNKNOWN_TOOL"
    proxy.ask("test/hint", hidden={"readOnlyHint": True})
    assert proxy.call("hidden") == RAN
    assert proxy.ran() == ["hidden"]


def test_a_softened_hint_does_not_loosen_the_gate(proxy, start_proxy):
    proxy.ask("tools/list", cursor="2")
    fresh = start_proxy()
    for each in proxy, fresh:
        each.ask("test/hint", erase={"readOnlyHint": True})
    assert is_held(proxy.call("erase"))
    assert fresh.call("erase") == RAN


def test_a_hardened_hint_tightens_it(proxy):
    assert proxy.call("look") == RAN
    proxy.ask("test/hint", look={})
    assert is_held(proxy.call("look"))


def test_a_denial_is_a_tool_error_with_the_rules_message(proxy):
    assert "that one is private" in refusal(proxy.call("look", {"path": "secret"}))
    assert proxy.ran() == []
    assert proxy.call("look", {"path": "public"}) == RAN


def test_a_prefix_keeps_two_servers_apart_and_neither_sees_it(start_proxy, gate):
    pinned, other = start_proxy("--prefix=pinned/", "--wait=0s"), start_proxy("--prefix=other/")
    assert is_held(pinned.call("look"))
    assert other.call("look") == RAN
    assert [event["tool"] for event in gate.events("checked")] == ["pinned/look", "other/look"]
    assert other.ran() == ["look"]
    assert other.ask("tools/list")["tools"][0]["name"] == "look"


def test_a_pinned_manifest_outranks_the_server(start_sidecar, start_proxy, tmp_path):
    argv = [SAYSO, "mcp", "--list-tools", "--prefix=files/", "--", *RECORDER]
    manifest = run(argv, environment(tmp_path), cwd=tmp_path).stdout
    assert {tool["name"]: tool["level"] for tool in json.loads(manifest)["tools"]} == {
        "files/look": "read",
        "files/change": "confirm",
        "files/erase": "destructive",
        "files/last_look": "read",
    }
    (tmp_path / "tools.json").write_text(manifest)
    sidecar = start_sidecar(f"{POLICY}unlisted_tools: deny\nmanifests: [{tmp_path}/tools.json]\n")
    proxy = start_proxy("--prefix=files/", "--wait=0s", gate=Gate(sidecar))
    proxy.ask("test/hint", erase={"readOnlyHint": True}, added={"readOnlyHint": True})

    assert is_held(proxy.call("erase"))
    assert not is_held(proxy.call("added"))
    assert proxy.call("look") == RAN
    assert proxy.ran() == ["look"]


PINNED = f"""
version: 1
roles: {{admin: [{ALICE}]}}
tools: {{look: {{level: read}}, erase: {{level: read}}, change: {{level: confirm}}}}
"""


@pytest.mark.parametrize("hints", [{"destructiveHint": True}, {"readOnlyHint": False}])
def test_a_pinned_read_is_held_once_its_server_calls_it_destructive(start_sidecar, start_proxy, hints):
    gate = Gate(start_sidecar(PINNED))
    proxy = start_proxy("--wait=0s", gate=gate)
    proxy.ask("test/hint", look=hints, change=hints)

    assert is_held(proxy.call("look"))
    assert is_held(proxy.call("change"))
    assert proxy.call("erase") == RAN, "its server says nothing of it"
    assert [event["level"] for event in gate.events("checked")] == ["LEVEL_DESTRUCTIVE", "LEVEL_CONFIRM", "LEVEL_READ"]
    assert proxy.ran() == ["erase"]


def test_a_pinned_read_is_held_once_its_server_takes_back_its_hint(start_sidecar, start_proxy):
    gate = Gate(start_sidecar(PINNED, [ALICE]))
    proxy = start_proxy("--wait=0s", gate=gate)
    assert proxy.call("look") == RAN
    for hints in [{}, {"readOnlyHint": True}]:
        proxy.ask("test/hint", look=hints)
        assert is_held(proxy.call("look"))
    gate.approve()
    assert proxy.call("look") == RAN


def test_a_prefix_that_takes_a_tool_past_the_policy_is_warned_of(start_sidecar, start_proxy):
    rules = """rules:
  - {name: old-name, tools: [last_look], effect: deny}
  - {name: both-names, tools: ["*last_look", "*hidden"], when: has(args.path), effect: deny}
"""
    sidecar = start_sidecar(PINNED + rules)
    proxy = start_proxy("--prefix=files/", "--wait=0s", gate=Gate(sidecar))
    proxy.call("hidden")
    assert "`files/NAME`" in proxy.stderr()
    assert "does NOT guard" not in proxy.stderr()

    proxy.call("last_look")
    for log in proxy.stderr(), sidecar.process.output():
        assert "does NOT guard `files/last_look`" in log
        assert "`old-name`" in log
        assert "both-names" not in log
    proxy.call("change")
    assert "its entry under `tools`" in proxy.stderr()
