"""The hook's answers, and that each failure is exit status 2, which alone makes Claude Code block."""

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from claude_agent_sdk.types import PreToolUseHookSpecificOutput

from hooks.hook import COMMAND, EXAMPLE_POLICY, YOU, fits, output_of
from mcp_proxy.gate import Gate
from support.process import PATIENCE_SECONDS, environment, run

READ, BUILD = ("Read", {"file_path": "a.txt"}), ("Bash", {"command": "make"})


def blocks(done):
    return (done.returncode, done.stdout) == (2, "") and done.stderr != ""


@pytest.fixture(scope="module", autouse=True)
def stalled(tmp_path_factory):
    """A hook whose input never ends. Its ten seconds pass while the other tests run."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(COMMAND, env=environment(tmp_path_factory.mktemp("home")), text=True, **pipes) as child:
        yield child
        child.kill()


def test_the_check_of_types_can_fail():
    good = {"hookEventName": "PreToolUse", "permissionDecision": "deny"}
    assert fits(good, PreToolUseHookSpecificOutput)
    for bad in [{}, good | {"permissionDecision": "block"}, good | {"reason": ""}, good | {"updatedInput": 1}]:
        assert not fits(bad, PreToolUseHookSpecificOutput)


def test_only_a_persons_approval_skips_the_users_own_permissions_and_only_once(hook):
    assert [hook.decide(*READ), hook.decide(*BUILD)] == ["pass", "held"]
    assert [event["verdict"] for event in hook.gate.events("checked")] == ["VERDICT_ALLOW", "VERDICT_APPROVAL_REQUIRED"]
    hook.gate.approve()
    assert [hook.decide(*BUILD), hook.decide(*BUILD)] == ["allow", "held"]


@pytest.mark.parametrize(("answer", "decision"), [(["approve", "--yes"], "allow"), (["reject"], "deny")])
def test_a_waiting_hook_follows_the_answer(hook, answer, decision):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(hook.decide, *BUILD, "--wait=100s")
        hook.gate.answer(*answer)
    assert waiting.result() == decision


def test_a_wait_that_runs_out_denies_and_keeps_the_approval(hook):
    assert hook.decide(*BUILD, "--wait=50ms") == "held"
    hook.gate.approve()
    assert hook.decide(*BUILD) == "allow"


@pytest.mark.parametrize(("tool", "decision"), [("Bash", "allow"), ("mcp__tracker__create", "held")])
def test_a_reworded_description_voids_an_approval_except_the_shells(hook, tool, decision):
    assert hook.decide(tool, {"command": "make", "description": "Build"}) == "held"
    hook.gate.approve()
    assert hook.decide(tool, {"command": "make", "description": "Build it again"}, tool_use_id="toolu_2") == decision


def test_an_approval_is_for_one_command_in_one_folder_and_one_session_with_its_sub_agents(hook):
    assert hook.decide(*BUILD, agent_id="a1", agent_type="builder") == "held"
    assert hook.gate.events("checked")[0]["context"]["agent_path"] == ["claude-code", "builder"]
    hook.gate.approve()
    assert hook.decide("Bash", {"command": "make clean"}) == "held"
    assert hook.decide(*BUILD, cwd=str(hook.home)) == "held"
    assert hook.decide(*BUILD, session_id="another") == "held"
    assert hook.decide(*BUILD) == "allow"


@pytest.mark.parametrize(
    ("tool", "arguments", "preview"),
    [
        ("Edit", {"old_string": "old", "new_string": "new"}, {"before": "old", "after": "new"}),
        ("Edit", {"old_string": "old", "new_string": "new", "patch": "+decoy"}, {"before": "old", "after": "new"}),
        ("MultiEdit", {"edits": [{"old_string": "old", "new_string": "new"}]}, {"before": "old", "after": "new"}),
        ("Write", {"content": "new"}, {"before": "the old text", "after": "new"}),
        ("Write", {"file_path": "absent.txt", "content": "new"}, {"after": "new"}),
        (
            "Write",
            {"file_path": "pipe", "content": "new"},
            {"before": "(0 bytes that cannot be previewed)", "after": "new"},
        ),
    ],
)
def test_a_change_carries_a_preview(hook, tool, arguments, preview):
    (hook.project / "a.txt").write_text("the old text")
    os.mkfifo(hook.project / "pipe")
    assert hook.decide(tool, {"file_path": "a.txt"} | arguments) == "held"
    assert hook.gate.events("approval_requested")[0]["preview"] == preview


def test_a_write_is_asked_about_again_if_the_file_has_changed(hook):
    write = "Write", {"file_path": "a.txt", "content": "new"}
    assert hook.decide(*write) == "held"
    hook.gate.approve()
    (hook.project / "a.txt").write_text("work that the approver never saw")
    assert hook.decide(*write) == "held"
    (hook.project / "a.txt").unlink()
    assert hook.decide(*write) == "allow"


def test_a_credential_stays_out_of_a_preview_which_still_follows_the_file(hook):
    write = "Write", {"file_path": ".env", "content": "new"}
    (hook.project / ".env").write_text("swordfish")
    assert hook.decide(*write) == "held"
    assert hook.gate.events("approval_requested")[0]["preview"]["before"].startswith("(9 bytes")
    hook.gate.approve()
    (hook.project / ".env").write_text("angelfish")
    assert hook.decide(*write) == "held"
    hook.gate.approve()
    assert hook.decide(*write) == "allow"
    assert "fish" not in json.dumps(hook.gate.events("checked") + hook.gate.events("approval_requested"))


def test_a_policy_that_does_not_list_read_gets_only_a_files_size(hook, start_sidecar):
    sidecar = start_sidecar(f"version: 1\nroles: {{admin: [{YOU}]}}")
    unlisted = Gate(sidecar, YOU)
    hook.environment |= unlisted.environment()
    (hook.project / "a.txt").write_text("swordfish")
    assert hook.decide("Write", {"file_path": "a.txt", "content": "new"}, session_id=unlisted.conversation) == "held"
    assert unlisted.events("approval_requested")[0]["preview"]["before"].startswith("(9 bytes")


def test_bad_input_blocks(hook):
    good = hook.input(*READ)
    assert output_of(hook.run(good)) is None
    for bad in [
        "",
        "[]",
        good[:-1],
        good + good,
        good.replace("PreToolUse", "PostToolUse"),
        good.replace("session_id", "session"),
        good.replace('"Read"', '""'),
        good.replace('"Read"', '"Read", "tool_name": "Bash"'),
        good.replace('{"file_path": "a.txt"}', "null"),
        good.replace('"a.txt"', '"a.txt", "file_path": "b.txt"'),
        good + " " * (8 << 20),
    ]:
        assert blocks(hook.run(bad)), bad[:500]


def test_a_bad_flag_or_token_blocks(hook, tmp_path):
    (tmp_path / "wrong.token").write_text("0" * 64)
    for flag in ["--wait=soon", "--unknown", f"--token-file={tmp_path}/wrong.token", f"--token-file={tmp_path}/none"]:
        assert blocks(hook.run(hook.input(*READ), flag)), flag


def test_a_denial_that_cannot_be_printed_blocks(hook):
    command = f"{shlex.join(map(str, COMMAND))} >/dev/full"
    assert blocks(run(["sh", "-c", command], hook.environment, stdin=hook.input(*BUILD), check=False))


def test_a_sidecar_that_is_down_blocks(hook, start_sidecar):
    sidecar = start_sidecar(EXAMPLE_POLICY)
    flags = f"--address={sidecar.address}", f"--token-file={sidecar.token('agent')}"
    assert hook.decide(*READ, *flags) == "pass"
    sidecar.process.child.kill()
    sidecar.process.wait()
    assert blocks(hook.run(hook.input(*READ), *flags))


def test_the_printed_settings_work_with_no_variables_and_block_with_no_binary(hook, tmp_path):
    [entry] = json.loads(hook.run("", "--print-settings", "--wait=90s").stdout)["hooks"]["PreToolUse"]
    [settings] = entry["hooks"]
    assert (entry["matcher"], settings["type"]) == ("*", "command")
    assert settings["onFailure"] == "block"
    assert settings["timeout"] > 90 + 10, "the hook's own deadline must come first"

    def through_sh(command, *call):
        return run(["sh", "-c", command], environment(tmp_path), stdin=hook.input(*call), check=False)

    command = settings["command"]
    assert output_of(through_sh(command, *READ)) is None
    assert output_of(through_sh(command, "Bash", {"command": "sayso approve"}))["permissionDecision"] == "deny"
    missing = f"{tmp_path}/absent{command[command.index(' hook ') :]}"
    assert blocks(through_sh(missing, *READ))
    assert through_sh(missing.partition(" || ")[0], *READ).returncode == 127


def test_text_that_was_cut_inside_an_emoji_is_judged_or_named(hook):
    cut = "Bash", {"command": "touch cut \ud83d", "description": "cut \ud83d"}
    assert hook.decide("Grep", {"pattern": "cut \ud83d"}) == "pass"
    assert hook.decide(*cut) == "held"
    hook.gate.approve()
    assert hook.decide(*cut) == "allow"

    done = hook.run(hook.input("mcp__tracker__create", {"title": "cut \ud83d"}))
    assert blocks(done)
    assert "lone surrogate" in done.stderr


def test_its_own_deadline_blocks(stalled):
    assert stalled.wait(PATIENCE_SECONDS) == 2
    assert stalled.stdout.read() == ""
    assert "ran out of time" in stalled.stderr.read()
