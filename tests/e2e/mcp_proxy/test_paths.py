"""Rules see where a call's paths lead, if its server is on this machine."""

import pytest

from mcp_proxy.clients import python
from mcp_proxy.gate import Gate
from mcp_proxy.test_http import agree, scripted
from mcp_proxy.test_sdks import reference
from mcp_proxy.wire import RAN, is_held, refusal
from support.sidecar import ALICE

POLICY = f"""
version: 1
roles: {{admin: [{ALICE}]}}
tools:
  read_text_file: {{level: read, reads: [path]}}
  look: {{level: read, reads: [path]}}
  change: {{level: confirm, writes: [path]}}
  erase: {{level: confirm, shell: path}}
rules:
  - name: keys
    when: (call.reads + call.writes).exists(path, path.endsWith("/private.key"))
    effect: deny
    message: that is a key
"""


@pytest.fixture
def own_gate(start_sidecar):
    return Gate(start_sidecar(POLICY, [ALICE]))


@pytest.fixture
def files(tmp_path):
    (tmp_path / "private.key").write_text("hidden")
    (tmp_path / "notes.txt").write_text("plain")
    (tmp_path / "link").symlink_to("private.key")
    return tmp_path.resolve()


def test_a_link_does_not_take_server_filesystem_past_a_rule(own_gate, files):
    """That server starts a relative path in the folder that it was given, not in its working folder."""
    steps = [["call", "read_text_file", {"path": path}] for path in [f"{files}/link", "link", "notes.txt"]]
    argv = own_gate.proxy("--", *reference("filesystem", files))
    absolute, relative, plain = python(argv, own_gate.environment(), "legacy", steps)["results"]
    assert "that is a key" in absolute["content"][0]["text"]
    assert "that is a key" in relative["content"][0]["text"]
    assert plain["content"][0]["text"] == "plain"


@pytest.mark.parametrize(("tool", "path"), [("look", "~/link"), ("change", "~/link"), ("erase", "cat ~/priv*")])
def test_links_and_globs_are_resolved(start_proxy, own_gate, files, tool, path):
    proxy = start_proxy("--wait=0s", f"--label=home={files}", gate=own_gate)
    assert "that is a key" in refusal(proxy.call(tool, {"path": path}))


def test_a_link_that_changes_during_the_wait_is_seen(start_proxy, own_gate, files):
    proxy = start_proxy("--wait=10m", gate=own_gate)
    held = proxy.begin("change", {"path": "draft"})
    own_gate.until("approval_requested")
    (proxy.folder / "draft").symlink_to(files / "private.key")
    own_gate.approve()
    assert "that is a key" in refusal(proxy.answer(held)["result"])


def test_folders_are_real_and_label_only_the_calls_that_name_a_path(start_proxy, own_gate, files):
    (files / "here").symlink_to(files)
    found, given = start_proxy(gate=own_gate), start_proxy(f"--label=cwd={files}/here", gate=own_gate)
    for proxy, tool in (found, "look"), (given, "look"), (found, "last_look"):
        assert proxy.call(tool, {"path": "a"}) == RAN
    labels = [event["labels"] for event in own_gate.events("checked")]
    assert [each.get("cwd") for each in labels] == [str(found.folder.resolve()), str(files), None]
    assert ["home" in each for each in labels] == [True, True, False]


def test_a_remote_servers_paths_are_not_this_machines(start_proxy, own_gate, files):
    with scripted(agree) as (origin, _):
        assert start_proxy("--url", origin, gate=own_gate, server=None).call("look", {"path": f"{files}/link"}) == {}
    assert set(own_gate.events("checked")[0]["labels"]) == {"mcp_server", "mcp_server_id"}


@pytest.mark.parametrize("changed", ["other", "~/other"])
def test_a_call_whose_path_a_person_changed_needs_no_second_answer(start_proxy, own_gate, changed):
    proxy = start_proxy("--wait=0s", gate=own_gate)
    assert is_held(proxy.call("change", {"path": "draft"}))
    own_gate.answer("approve", "--yes", f"--set=path={changed}")
    assert proxy.call("change", {"path": changed}) == RAN
