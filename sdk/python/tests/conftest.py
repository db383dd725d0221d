"""Fixtures. The sidecar is the testing kit's own, and a missing binary fails a test instead of skipping it."""

import functools
import os

import pytest

# The frameworks read these as they are imported. With them, none sends a trace or a metric anywhere.
os.environ |= {
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}

pytest.register_assert_rewrite("common", "support")

from common import ALICE, SCENARIOS, THREAD, policy  # noqa: E402
from sayso import acting_for, destructive, read_only  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--oldest", action="store_true", help="run only what the oldest frameworks are tested with")


def pytest_configure(config):
    if config.option.oldest:  # These warn of their own experiments, and use what newer libraries have deprecated.
        for which in (r"\[EXPERIMENTAL\]:UserWarning", ":DeprecationWarning", ":PendingDeprecationWarning"):
            config.addinivalue_line("filterwarnings", f"ignore:{which}")


def pytest_ignore_collect(collection_path, config):
    """The other files import what only newer frameworks have."""
    if collection_path.name.startswith("test_"):
        if config.option.oldest:
            return collection_path.stem not in ("test_changes", "test_oldest", "test_scenarios", "test_standing")
        return collection_path.stem == "test_oldest" or None
    return None


def pytest_collection_modifyitems(config, items):
    """With `--oldest`, each scenario runs once for each adapter, flat and nested."""

    def is_chosen(item):
        options = item.callspec.params if hasattr(item, "callspec") else {}
        is_plain = getattr(options.get("framework"), "__name__", "") in (
            "Adk",
            "LangChain",
            "OpenAiAgents",
            "PydanticAi",
        )
        return item.originalname.removeprefix("test_") in SCENARIOS and is_plain and options.get("guarded", True)

    if config.option.oldest:
        items[:] = [item for item in items if item.path.stem == "test_oldest" or is_chosen(item)]


@pytest.fixture(autouse=True)
def no_other_sidecar(monkeypatch, tmp_path):
    """No default leads to a sidecar of the user's."""
    for name in [name for name in os.environ if name.startswith("SAYSO_") and name != "SAYSO_BIN"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


@pytest.fixture
def sayso_policy():
    return policy()


@pytest.fixture
def sidecar(sayso_sidecar):
    return sayso_sidecar


@pytest.fixture
def alice():
    with acting_for(ALICE, conversation=THREAD):
        yield


@pytest.fixture
def ran():
    return []


@pytest.fixture(params=["sync", "async"])
def either(request):
    """A decorator that leaves a function as it is in one run of the test, and makes it async in another."""

    def make_async(function):
        @functools.wraps(function)
        async def twin(*args, **kwargs):
            return function(*args, **kwargs)

        return twin

    return make_async if request.param == "async" else lambda function: function


@pytest.fixture
def delete_topic(ran):
    """Not yet guarded."""

    @destructive("deletes the topic and its data")
    def delete_topic(name, force=False):
        ran.append(name)
        return f"deleted {name}"

    return delete_topic


@pytest.fixture
def delete(sidecar, delete_topic):
    return sidecar.client.guard(delete_topic)


@pytest.fixture
def tools(ran):
    """For an agent: a read, and a write that notes each run."""

    @read_only
    def list_topics() -> str:
        """Lists the topics."""
        return "orders, logs"

    @destructive("deletes the topic and its data")
    def delete_topic(name: str, force: bool = False) -> str:
        """Deletes a topic."""
        ran.append(name)
        return f"deleted {name}"

    return [list_topics, delete_topic]
