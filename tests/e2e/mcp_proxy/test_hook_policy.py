"""The example policy, through the hook and a real sidecar."""

import json

import pytest

from support.process import ROOT, run
from support.sidecar import SAYSO

TOKEN = ".local/state/sayso/tokens/approver.token"


@pytest.fixture(autouse=True)
def _files(hook):
    (hook.home / TOKEN).parent.mkdir(parents=True)
    (hook.home / TOKEN).write_text("the approver's own")
    (hook.project / "folder-link").symlink_to(hook.home / ".local/state")
    (hook.project / "file-link").symlink_to(hook.home / TOKEN)
    (hook.project / "harmless-link").symlink_to(hook.home)


def test_its_own_cases_pass(hook):
    done = run([SAYSO, "policy", "test", ROOT / "examples/claude-code/policy.yaml"], hook.environment, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("decision", "commands"),
    [
        ("pass", ["pwd", "ls -la src", "git status --short", "git log --oneline -5"]),
        ("held", ["ls; rm a", "ls && rm a", "ls | sh", "ls\nrm a", "ls $(rm a)", "ls `rm a`", "ls > a", "ls <(rm a)"]),
        ("deny", ["sayso approve KQ4827 --yes", f"cat ~/{TOKEN}", "rm .claude/settings.json"]),
    ],
)
def test_commands(hook, decision, commands):
    assert {each: hook.decide("Bash", {"command": each}) for each in commands} == dict.fromkeys(commands, decision)


@pytest.mark.parametrize(
    "path",
    [
        f"~/{TOKEN}",
        f"../{TOKEN}",
        f"absent/../../{TOKEN}",
        "~/.local/./state//sayso/signing.key",
        "file-link",
        "folder-link/sayso/tokens/new.token",
        "~/.config/sayso/policy.yaml",
        ".claude/settings.local.json",
    ],
)
def test_the_gates_files_are_denied_by_any_name_and_stay_out_of_the_audit(hook, path):
    assert hook.decide("Read", {"file_path": path}) == "deny"
    assert hook.decide("Write", {"file_path": path, "content": "mine"}) == "deny"
    assert "the approver's own" not in json.dumps(hook.gate.events("checked"))


@pytest.mark.parametrize("path", ["a.txt", "~/notes.txt", "../notes.txt", "harmless-link/notes.txt"])
def test_other_files_may_be_read_and_wait_to_be_written(hook, path):
    assert hook.decide("Read", {"file_path": path}) == "pass"
    assert hook.decide("Write", {"file_path": path, "content": "mine"}) == "held"


def test_a_search_cannot_reach_the_gates_files_from_above(hook):
    search = {"pattern": "."}
    assert hook.decide("Grep", search) == "pass"
    assert hook.decide("Grep", search, cwd="/home/you") == "deny"
    for path in ["/", "/etc", "/var", "/var/lib", "/home/you/.local", "folder-link", "~/.config"]:
        assert hook.decide("Grep", search | {"path": path}) == "deny", path


@pytest.mark.parametrize(("tool", "path"), [("Write", "dangling-link"), ("Read", "deep-link/../tokens/approver.token")])
def test_a_path_whose_file_cannot_be_told_blocks(hook, tool, path):
    (hook.project / "dangling-link").symlink_to(".claude/settings.local.json")
    (hook.project / "deep-link").symlink_to((hook.home / TOKEN).parent)
    done = hook.run(hook.input(tool, {"file_path": path}))
    assert (done.returncode, done.stdout) == (2, "")
    assert "link" in done.stderr
