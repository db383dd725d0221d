"""One sidecar serves every test that does not stop it. Each test has a conversation of its own."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("mcp_proxy.gate", "mcp_proxy.wire")

from mcp_proxy.gate import POLICY, Gate  # noqa: E402
from mcp_proxy.wire import RECORDER, Wire  # noqa: E402
from support.sidecar import ALICE, running_sidecar  # noqa: E402


@pytest.fixture(scope="package")
def sidecar(tmp_path_factory):
    with running_sidecar(tmp_path_factory.mktemp("sidecar"), POLICY, [ALICE]) as running:
        yield running


@pytest.fixture
def gate(sidecar):
    return Gate(sidecar)


@pytest.fixture
def start_proxy(gate, tmp_path_factory):
    """Starts proxies in front of the recording server."""
    with ExitStack() as stack:

        def start(*flags, gate=gate, server=RECORDER, **variables):
            folder = tmp_path_factory.mktemp("proxy")
            argv = gate.proxy(*flags, *(["--", *server] if server else []))
            return stack.enter_context(Wire(argv, gate.environment(**variables), folder))

        yield start


@pytest.fixture
def proxy(start_proxy):
    """Its held calls do not wait."""
    return start_proxy("--wait=0s")
