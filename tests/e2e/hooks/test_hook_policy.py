"""Links under the coding preset, which only the hook can follow. The preset's own cases cover the rest."""

import json

import pytest

TOKEN = ".local/state/sayso/tokens/approver.token"


@pytest.fixture(autouse=True)
def _files(hook):
    (hook.home / TOKEN).parent.mkdir(parents=True)
    (hook.home / TOKEN).write_text("the approver's own")
    (hook.project / "folder-link").symlink_to(hook.home / ".local/state")
    (hook.project / "file-link").symlink_to(hook.home / TOKEN)
    (hook.project / "harmless-link").symlink_to(hook.home)


@pytest.mark.parametrize("path", ["file-link", "folder-link/sayso/tokens/new.token"])
def test_the_gates_files_are_denied_through_a_link_and_stay_out_of_the_audit(hook, path):
    assert hook.decide("Read", {"file_path": path}) == "deny"
    assert hook.decide("Write", {"file_path": path, "content": "mine"}) == "deny"
    assert "the approver's own" not in json.dumps(hook.gate.events("checked"))


def test_another_link_may_be_read_and_waits_to_be_written(hook):
    assert hook.decide("Read", {"file_path": "harmless-link/notes.txt"}) == "pass"
    assert hook.decide("Write", {"file_path": "harmless-link/notes.txt", "content": "mine"}) == "held"


def test_a_search_cannot_reach_the_gates_files_through_a_link(hook):
    assert hook.decide("Grep", {"pattern": "."}) == "pass"
    assert hook.decide("Grep", {"pattern": ".", "path": "folder-link"}) == "deny"
