"""Runs each test with the agents that SAYSO_TEST_AGENTS names, or with Claude Code, and says which those were."""

import os

import pytest

pytest.register_assert_rewrite("coding_agents.desk", "coding_agents.machine")

from coding_agents.agents import AGENTS  # noqa: E402
from coding_agents.desk import Desk  # noqa: E402
from coding_agents.machine import running_machine  # noqa: E402
from content.sandbox import HOME, PROJECT  # noqa: E402

CHOSEN = [AGENTS[name] for name in os.environ.get("SAYSO_TEST_AGENTS", "claude-code").split()]
RAN = {}


def pytest_configure(config):
    config.addinivalue_line("markers", "agents(*names): the test concerns only these coding agents")


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("agents")
    agents = [agent for agent in CHOSEN if not marker or agent.name in marker.args]
    elsewhere = pytest.param(None, marks=pytest.mark.skip(reason="scripts/test-agents runs this"), id="other")
    metafunc.parametrize("agent", [pytest.param(agent, id=agent.name) for agent in agents] or [elsewhere])


def pytest_terminal_summary(terminalreporter):
    if RAN:
        terminalreporter.write_line(f"Coding agents that ran: {', '.join(RAN.values())}.")
        if others := [name for name in AGENTS if name not in RAN]:
            terminalreporter.write_line(f"Not run: {', '.join(others)}. scripts/test-agents runs all four.")


@pytest.fixture
def desk(agent, tmp_path):
    """A machine that has the agent and a project, and on which Sayso has not been set up."""
    assert (agent.packages / agent.package).is_dir(), f"{agent.package} is missing: scripts/test-agents installs it"
    RAN[agent.name] = f"{agent.name} {agent.version()}"
    with running_machine(tmp_path, agent.packages) as machine:
        for path, text in agent.files.items():
            machine.write(f"{HOME}/{path}", text)
        machine.write(f"{PROJECT}/notes.txt", "first draft\n")
        yield Desk(machine, agent)
