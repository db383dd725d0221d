"""What `sayso setup` alone gives: reads pass, the rest waits for a person, and their answer counts."""

import json

import pytest

from coding_agents.agents import call, codex_script, patch
from content.sandbox import HOME, PROJECT
from support.process import eventually

NOTES = f"{PROJECT}/notes.txt"
APPEND = "echo ran >> log.txt"


def test_a_read_passes_unasked_but_a_read_of_credentials_is_held(desk, agent):
    desk.machine.write(f"{PROJECT}/.npmrc", "_authToken=swordfish\n")
    desk.set_up()
    turn = desk.start(agent.read(NOTES), agent.shell("grep draft notes.txt"), agent.read(f"{PROJECT}/.npmrc"))
    approval = desk.held(turn)
    assert ".npmrc" in json.dumps(approval)
    desk.reject(approval, "not that file")

    read, searched, secret = desk.finish(turn)
    assert "first draft" in read
    assert "first draft" in searched
    assert "swordfish" not in secret
    assert len(desk.approvals()) == 1


def test_a_held_call_runs_once_after_approval_and_a_rejection_reaches_the_model(desk, agent):
    desk.set_up()
    turn = desk.start(agent.shell(APPEND), agent.shell(APPEND))
    first = desk.held(turn)
    assert first["tool"] == "Bash"
    assert desk.text("log.txt") is None
    desk.approve(first)

    second = desk.held(turn)
    assert second["id"] != first["id"]
    desk.reject(second, "once is enough")

    assert "once is enough" in desk.finish(turn)[1]
    assert desk.text("log.txt") == "ran\n"


def test_an_approved_edit_is_made_and_its_result_is_reported(desk, agent):
    desk.set_up()
    turn = desk.start(agent.read(NOTES), agent.edit(NOTES, "first draft", "second draft"))
    approval = desk.held(turn)
    assert approval["tool"] == "Edit"
    assert desk.text("notes.txt") == "first draft\n"
    desk.approve(approval)

    desk.finish(turn)
    assert desk.text("notes.txt") == "second draft\n"
    [used] = desk.approvals()
    assert used["result"]["succeeded"] is True


def test_a_standing_approval_covers_later_calls_in_its_scope_alone(desk, agent):
    desk.set_up()
    turn = desk.start(agent.shell("touch one"), agent.shell("touch two"), agent.shell(f"touch {HOME}/three"))
    desk.approve(desk.held(turn), "--for=10m")
    outside = desk.held(turn)
    assert "three" in json.dumps(outside)
    desk.reject(outside, "stay in the project")

    desk.finish(turn)
    assert desk.text("one") == ""
    assert desk.text("two") == ""
    assert not (desk.machine.home / "three").exists()


@pytest.mark.agents("claude-code", "copilot")
def test_the_agent_does_not_ask_again_about_an_approved_call(desk, agent):
    # With nobody at the keyboard, the agent's own prompt is a refusal.
    flags = ["--permission-mode=default"] if agent.name == "claude-code" else []
    desk.run(agent.shell(APPEND), flags=flags)
    assert desk.text("log.txt") is None

    desk.set_up()
    turn = desk.start(agent.shell(APPEND), flags=flags)
    desk.approve(desk.held(turn))
    desk.finish(turn)
    assert desk.text("log.txt") == "ran\n"


@pytest.mark.agents("claude-code")
def test_a_monitor_is_read_as_a_shell_and_a_failure_is_reported(desk, agent):
    desk.set_up()
    turn = desk.start(call("Monitor", command="ls", description="Look.", timeout_ms=1000), agent.shell("rmdir none"))
    approval = desk.held(turn)
    assert approval["tool"] == "Bash"
    desk.approve(approval)

    assert "Monitor started" in desk.finish(turn)[0]
    [used] = desk.approvals()
    assert used["result"] == {"summary": "Exit code 1"}


@pytest.mark.agents("codex", "copilot")
def test_each_file_of_a_patch_is_checked(desk, agent):
    desk.machine.write(f"{HOME}/.config/sayso/notes", "mine\n")
    desk.set_up()
    text = patch((NOTES, "first draft", "second draft"), (f"{HOME}/.config/sayso/notes", "mine", "theirs"))
    both = codex_script("apply_patch", text) if agent.name == "codex" else {"tool": "apply_patch", "args": text}

    [told] = desk.run(both)
    assert "not the agent's to touch" in told
    assert desk.text("notes.txt") == "first draft\n"


@pytest.mark.agents("codex", "gemini")
def test_a_command_is_judged_in_the_folder_where_it_runs(desk, agent):
    desk.machine.write(f"{PROJECT}/.aws/config", "swordfish\n")
    desk.set_up()
    if agent.name == "codex":
        read = codex_script("exec_command", {"cmd": "cat config", "workdir": f"{PROJECT}/.aws"})
    else:
        read = call("run_shell_command", command="cat config", dir_path=".aws")
    turn = desk.start(read)
    desk.reject(desk.held(turn), "not that file")
    assert "swordfish" not in desk.finish(turn)[0]


@pytest.mark.agents("gemini")
def test_a_path_that_gemini_would_rewrite_does_not_slip_past_the_policy(desk, agent):
    desk.machine.write(f"{PROJECT}/.npmrc", "swordfish\n")
    desk.machine.write(f"{PROJECT}/.vscode/tasks.json", "mine\n")
    desk.set_up()
    reads = [agent.read(path) for path in ["@.npmrc", "%2Enpmrc", ".np\0mrc"]]
    # Gemini looks through the project for a file to edit that is not where the path says.
    edits = [agent.edit("tasks.json", "mine", "theirs"), agent.edit("notes.txt", "second draft", "third draft")]
    turn = desk.start(agent.edit("notes.txt", "first draft", "second draft"), *edits, *reads)
    desk.approve(desk.held(turn), "--for=10m")

    assert "swordfish" not in str(desk.finish(turn))
    assert desk.text(".vscode/tasks.json") == "mine\n"
    assert desk.text("notes.txt") == "third draft\n"


def test_an_interrupt_closes_the_approval(desk, agent):
    desk.set_up()
    turn = desk.start(agent.shell(APPEND))
    desk.held(turn)
    desk.machine.interrupt(turn)
    turn.wait()

    eventually("the approval to close", lambda: not desk.approvals("--state=pending"))
    assert desk.text("log.txt") is None
