"""One cluster for these tests."""

import pytest

from support.postgres import Cluster


@pytest.fixture(scope="package")
def postgres():
    with Cluster() as cluster:
        yield cluster.create()
