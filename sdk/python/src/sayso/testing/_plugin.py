"""The pytest fixtures."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from sayso._connection import reconfigure_defaults
from sayso.testing._sidecar import DEFAULT_POLICY, Sidecar


@pytest.fixture
def sayso_policy() -> str | Path:
    """The policy of `sayso_sidecar`. Override it with YAML text or a file's Path."""
    return DEFAULT_POLICY


@pytest.fixture
def sayso_sidecar(sayso_policy: str | Path) -> Iterator[Sidecar]:
    """A private sidecar. Each client that was given no address reaches it, even one made before the test."""
    with Sidecar(sayso_policy) as sidecar, pytest.MonkeyPatch.context() as patch:
        for name in ("SAYSO_ADDRESS", "SAYSO_SOCKET", "SAYSO_TOKEN_FILE"):
            patch.delenv(name, raising=False)
        patch.setenv("SAYSO_STATE_DIR", os.fspath(sidecar.state_dir))
        # They are not pointed back afterwards: a stray call should fail, not reach a real sidecar.
        reconfigure_defaults()
        yield sidecar
