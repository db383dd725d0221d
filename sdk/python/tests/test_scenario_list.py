"""Every adapter, here and in TypeScript, must pass each scenario in sdk/scenarios.json."""

import pytest

import test_changes
import test_scenarios
import test_standing
from common import SCENARIOS
from hosts.adk import Adk
from hosts.langchain import LangChain
from hosts.openai_agents import OpenAiAgents
from hosts.pydantic_ai import PydanticAi


def frameworks_of(test):
    """Those of its own mark, or else those of the `framework` fixture in test_scenarios.py."""
    for mark in getattr(test, "pytestmark", ()):
        assert mark.name not in ("skip", "skipif", "xfail")
        if mark.name == "parametrize" and "framework" in mark.args[0]:
            return {case[0] if isinstance(case, tuple) else case for case in mark.args[1]}
    uses_fixture = {"start", "framework"} & set(test.__code__.co_varnames[: test.__code__.co_argcount])
    return set(test_scenarios.EVERY) if uses_fixture and test.__module__ == "test_scenarios" else set()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_has_a_test_for_all_four_adapters(scenario):
    tests = vars(test_changes) | vars(test_standing) | vars(test_scenarios)
    assert frameworks_of(tests[f"test_{scenario}"]) >= {Adk, LangChain, OpenAiAgents, PydanticAi}
