"""Sidecars that the tests share. Each test has a conversation of its own."""

import pytest

pytest.register_assert_rewrite("hooks.agents", "hooks.hook", "mcp_proxy.gate", "mcp_proxy.wire")

from hooks.agents import POLICY, Agents  # noqa: E402
from hooks.hook import EXAMPLE_POLICY, YOU, Hook  # noqa: E402
from mcp_proxy.gate import Gate  # noqa: E402
from support.sidecar import running_sidecar  # noqa: E402


@pytest.fixture(scope="package")
def example_sidecar(tmp_path_factory):
    with running_sidecar(tmp_path_factory.mktemp("sidecar"), EXAMPLE_POLICY, [YOU]) as running:
        yield running


@pytest.fixture
def hook(example_sidecar, tmp_path):
    return Hook(Gate(example_sidecar, YOU), tmp_path.resolve())


@pytest.fixture(scope="package")
def sidecar(tmp_path_factory):
    with running_sidecar(tmp_path_factory.mktemp("sidecar"), POLICY, [YOU]) as running:
        yield running


@pytest.fixture
def agents(sidecar, tmp_path):
    return Agents(Gate(sidecar, YOU), tmp_path.resolve())
