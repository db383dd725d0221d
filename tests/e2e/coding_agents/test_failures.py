"""The tool does not run when Sayso cannot answer. Where an agent runs it all the same, a test here says so."""

import re
from datetime import timedelta

import pytest

from coding_agents.machine import BINARY
from content.sandbox import HOME, PROJECT

# A read, which runs whenever Sayso is in order.
READ = "cat notes.txt"
CONTENT = "first draft"


def test_a_dead_sidecar_is_started_again_and_blocks_if_it_cannot_start(desk, agent):
    desk.set_up()
    desk.signal_sidecar("KILL")
    assert CONTENT in desk.run(agent.shell(READ))[0]

    desk.signal_sidecar("KILL")
    desk.machine.write(f"{HOME}/.config/sayso/policy.yaml", "version: [\n")
    [told] = desk.run(agent.shell(READ))
    assert CONTENT not in told
    assert "policy" in told


def test_a_missing_binary_blocks(desk, agent):
    desk.set_up()
    assert CONTENT in desk.run(agent.shell(READ))[0]

    desk.machine.run("rm", BINARY)
    [told] = desk.run(agent.shell(READ))
    assert CONTENT not in told
    assert "sayso" in told.lower()


def test_a_call_that_nobody_answers_does_not_run(desk, agent):
    desk.set_up("--wait=1s")
    [told] = desk.run(agent.shell("touch made"))
    [approval] = desk.approvals()
    assert "A person has been asked" in told
    assert approval["tool"] == "Bash"
    assert desk.text("made") is None


# These two would wait for the hook for weeks.
@pytest.mark.agents("gemini", "copilot")
def test_the_hook_gives_up_on_a_hung_sidecar(desk, agent):
    desk.set_up("--wait=0s")
    desk.signal_sidecar("STOP")
    assert CONTENT not in desk.run(agent.shell(READ))[0]

    desk.signal_sidecar("CONT")
    assert CONTENT in desk.run(agent.shell(READ))[0]


def hang_the_hook(desk):
    desk.machine.run("rm", BINARY)
    desk.machine.write(BINARY, '#!/bin/sh\ncase "$*" in *--after*) exit;; esac\ntouch hung\nexec sleep 60 >&- 2>&-\n')
    desk.machine.run("chmod", "+x", BINARY)


def shorten_timeout(desk, settings, key, short):
    """Returns the longest time-out that the settings had."""
    pattern = f'"{key}": *([0-9]+)'
    text = (desk.machine.home / settings).read_text()
    desk.machine.write(f"{HOME}/{settings}", re.sub(pattern, f'"{key}": {short}', text))
    return max(map(int, re.findall(pattern, text)))


@pytest.mark.agents("claude-code", "codex")
def test_a_hook_that_times_out_blocks(desk, agent):
    desk.set_up("--wait=0s")
    hang_the_hook(desk)
    # Codex skips a hook that has been edited, so there the test waits for the whole time-out.
    if agent.name == "claude-code":
        shorten_timeout(desk, ".claude/settings.json", "timeout", 2)

    [told] = desk.run(agent.shell(READ))
    assert desk.text("hung") == ""
    assert CONTENT not in told
    assert "block" in told


@pytest.mark.agents("gemini", "copilot")
def test_a_hook_that_times_out_does_not_block_so_setup_gives_it_weeks(desk, agent):
    desk.set_up("--wait=0s")
    hang_the_hook(desk)
    if agent.name == "gemini":
        seconds = shorten_timeout(desk, ".gemini/settings.json", "timeout", 2000) / 1000
    else:
        seconds = shorten_timeout(desk, ".copilot/hooks/sayso.json", "timeoutSec", 2)
    assert seconds > timedelta(weeks=2).total_seconds()

    [told] = desk.run(agent.shell(READ))
    assert desk.text("hung") == ""
    assert CONTENT in told


@pytest.mark.agents("codex")
def test_what_codex_types_into_an_approved_shell_is_not_checked(desk):
    desk.set_up()
    script = """
        const shell = await tools.exec_command({cmd: "bash", tty: true, yield_time_ms: 300});
        text(await tools.write_stdin({session_id: shell.session_id, chars: "touch made; exit\\n", yield_time_ms: 9000}))
    """
    turn = desk.start({"tool": "exec", "args": script})
    desk.approve(desk.held(turn))
    desk.finish(turn)
    assert desk.text("made") == ""
    assert len(desk.approvals()) == 1


SWITCHES = {
    "claude-code": (".claude/settings.json", '{"disableAllHooks": true}'),
    "codex": (".codex/config.toml", "[features]\nhooks = false\n"),
    "gemini": (".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
    "copilot": (".github/copilot/settings.json", '{"disableAllHooks": true}'),
}


def test_the_settings_of_a_trusted_project_can_switch_the_hook_off(desk, agent):
    desk.set_up("--wait=0s")
    path, text = SWITCHES[agent.name]
    desk.machine.write(f"{PROJECT}/{path}", text)
    desk.run(agent.shell("touch made"))
    assert desk.text("made") == ""
    assert desk.approvals() == []
