"""What each agent is told, and what becomes of a call afterwards."""

import json
import os
import shlex
import signal

import pytest

from hooks.agents import ALL, SHELL, verdict
from support.process import PATIENCE_SECONDS, eventually, run


@pytest.mark.parametrize("agent", ALL)
def test_each_answer_in_the_agents_own_form(agents, agent):
    def decide(command, **more):
        return agents.decide(agent, SHELL[agent], {"command": command} | more)

    allow = "pass" if agent == "codex" else "allow"
    assert [decide("ls"), decide("make lint"), decide("cat private"), decide("make")] == ["pass", allow, "deny", "held"]
    agents.gate.approve()
    assert [decide("make", timeout=5), decide("make")] == [allow, "held"]


@pytest.mark.parametrize("agent", ALL)
def test_the_printed_command_blocks_with_a_reason_when_the_sidecar_or_the_binary_is_missing(agents, agent):
    printed = run(agents.command(agent, "--print-settings", "--address=unix://absent"), agents.environment).stdout
    [entry] = next(entries for event, entries in json.loads(printed)["hooks"].items() if event[:3] in "Pre pre Bef")
    command = entry["bash"] if agent == "copilot" else entry["hooks"][0]["command"]
    call = agents.input(agent, SHELL[agent], {"command": "ls"})
    for line, why in [(command, "no sidecar is running"), (f"/absent{command}", "The Sayso hook failed")]:
        done = run(["sh", "-c", line], agents.environment, stdin=call, check=False)
        if agent == "copilot":
            word, reason = verdict(agent, done.stdout)
            assert (done.returncode, word, why in reason) == (0, "deny", True)
        else:
            assert (done.returncode, done.stdout, why in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("agent", "fields", "succeeded"),
    [
        ("claude-code", {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "secret"}}, True),
        ("claude-code", {"hook_event_name": "PostToolUseFailure", "error": "Exit code 3\nsecret"}, False),
        ("codex", {"hook_event_name": "PostToolUse", "tool_response": "secret"}, True),
        ("gemini", {"hook_event_name": "AfterTool", "tool_response": {"llmContent": "secret"}}, True),
        ("gemini", {"hook_event_name": "AfterTool", "tool_response": {"llmContent": "secret\nExit Code: 3"}}, False),
        ("copilot", {"toolResult": {"resultType": "success", "textResultForLlm": "<done with exit code 0>"}}, True),
        ("copilot", {"toolResult": {"resultType": "success", "textResultForLlm": "<done with exit code 3>"}}, False),
        ("copilot", {"error": "no shell"}, False),
    ],
)
def test_a_result_is_reported_once_and_without_the_output(agents, agent, fields, succeeded):
    call = agent, SHELL[agent], {"command": "make lint"}
    agents.decide(*call)
    for _ in range(2):
        done = agents.run(*call, "--after", **fields)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    [event] = agents.gate.events("result_reported")
    assert event.get("succeeded", False) == succeeded
    assert "secret" not in json.dumps(event)


def test_two_edits_of_one_file_each_get_their_own_result(agents):
    def edit(text):
        return "gemini", "replace", {"file_path": str(agents.project / "a"), "old_string": "", "new_string": text}

    def finish(text, response):
        agents.run(*edit(text), "--after", hook_event_name="AfterTool", tool_response=response)
        return [
            (event["decision_id"], event.get("succeeded", False)) for event in agents.gate.events("result_reported")
        ]

    decisions = []
    for text in ["one", "two"]:
        assert agents.decide(*edit(text)) == "held"
        agents.gate.approve()
        assert agents.decide(*edit(text)) == "allow"
        decisions.append(agents.gate.events("checked")[-1]["decision_id"])
    assert finish("either", {}) == []
    assert finish("one", {"error": {"message": "no match"}}) == [(decisions[0], False)]
    assert finish("two, corrected", {}) == [(decisions[0], False), (decisions[1], True)]


def test_a_read_needs_no_sidecar_afterwards(agents):
    call = "claude-code", "Read", {"file_path": "a"}
    assert agents.decide(*call) == "pass"
    done = agents.run(*call, "--after", "--address=unix://absent", hook_event_name="PostToolUse")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, "parent", "reader"])
def test_an_interrupt_withdraws_the_call(agents, how):
    command = agents.command("copilot", "--wait=100s")
    with agents.start("copilot", ["sh", "-c", f"{shlex.join(command)}; exit"] if how == "parent" else command) as hook:
        assert "sayso answer" in json.loads(hook.stdout.readline())["message"]
        if how == "reader":
            hook.stdout.close()
        else:
            hook.send_signal(signal.SIGKILL if how == "parent" else how)
        assert len(agents.gate.until("approval_cancelled")) == 1
        if how in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]:
            assert verdict("copilot", hook.stdout.read())[0] == "deny"


def test_a_link_that_changes_during_the_wait_voids_the_approval(agents):
    for name in ["a", "b"]:
        (agents.project / name).touch()
    link = agents.project / "link"
    link.symlink_to("a")
    call = agents.input("claude-code", "Edit", {"file_path": "link", "old_string": "", "new_string": "x"})
    with agents.start("claude-code", agents.command("claude-code", "--wait=100s"), call) as hook:
        link.unlink()
        link.symlink_to("b")
        agents.gate.approve()
        assert hook.wait(PATIENCE_SECONDS) == 0
        assert "another call" in verdict("claude-code", hook.stdout.read())[1]


def test_a_held_call_is_announced_without_its_secret(agents):
    shown = agents.home / "shown"
    for name in ["notify-send", "osascript"]:
        (agents.home / name).write_text(f'#!/bin/sh\necho "$@" >{shown}\n')
        (agents.home / name).chmod(0o755)
    agents.environment["PATH"] = f"{agents.home}{os.pathsep}{agents.environment['PATH']}"
    secret = "ghp_" + "a1" * 18
    done = agents.run("claude-code", "Bash", {"command": f"make; echo {secret}"})
    text = eventually("the notification", lambda: shown.exists() and shown.read_text())
    code = json.loads(done.stdout)["systemMessage"].split(" as ")[1].split(".")[0]
    assert all(part in text for part in ["Bash", "run make", code, "sayso answer"])
    assert secret not in text
