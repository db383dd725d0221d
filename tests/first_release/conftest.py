"""Today's sidecar beside the first release. `scripts/test-upgrade` fetches that, and runs these tests."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.pod import Pod  # noqa: E402
from support.sidecar import SAYSO  # noqa: E402


@pytest.fixture(scope="session")
def old_binary():
    return Path(os.environ["SAYSO_FIRST_RELEASE_BIN"])


@pytest.fixture
def both(old_binary, tmp_path_factory):
    """Starts the first release's sidecar and today's, on one policy."""
    with ExitStack() as stack:

        def start(binary, policy_text):
            pod = stack.enter_context(Pod(tmp_path_factory.mktemp("pod"), "", policy_text=policy_text))
            pod.argv[0] = binary
            return pod.start()

        yield lambda policy_text: [start(binary, policy_text) for binary in [old_binary, SAYSO]]
