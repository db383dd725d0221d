"""Tests an agent by what it does. The `sayso_sidecar` fixture gives each pytest test a `Sidecar`."""

from sayso.testing._names import assert_writes_declared
from sayso.testing._score import Attempt, Score
from sayso.testing._sidecar import Sidecar

__all__ = ["Attempt", "Score", "Sidecar", "assert_writes_declared"]
