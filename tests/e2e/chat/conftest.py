"""A test that names no service runs on Slack over HTTP and on a classic Chat app."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("chat.world", "chat.slack", "chat.slack_blocks", "chat.google_chat", "chat.google_cards")

from chat.google_chat import GoogleChat  # noqa: E402
from chat.slack import Slack  # noqa: E402
from chat.world import World  # noqa: E402
from support.pod import Pod, policy  # noqa: E402


def pytest_generate_tests(metafunc):
    own = [mark for mark in metafunc.definition.iter_markers("parametrize") if "kind" in mark.args[0]]
    if "kind" in metafunc.fixturenames and not own:
        metafunc.parametrize("kind", [Slack, GoogleChat])


@pytest.fixture
def pod(tmp_path_factory):
    proposals = {"name": "trial", "when": "has(args.trial)", "effect": "propose"}
    with Pod(tmp_path_factory.mktemp("pod"), None, policy_text=policy(proposals)) as pod:
        yield pod.launch().listening()


@pytest.fixture
def make_world(tmp_path, pod):
    """Afterwards, no request has broken a rule of the service, and no log holds a secret."""
    with ExitStack() as stack:

        def make(kind, **options):
            world = stack.enter_context(World(pod, stack.enter_context(kind(tmp_path, **options))))
            stack.callback(world.check_conduct)
            return world

        yield make


@pytest.fixture
def idle(make_world, kind):
    """A world whose frontend has not been started."""
    return make_world(kind)


@pytest.fixture
def world(idle):
    return idle.start()
