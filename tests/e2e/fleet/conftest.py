"""One cluster for the run, and a database for each test."""

from contextlib import ExitStack

import pytest

from support.pod import Pod
from support.postgres import Cluster
from support.proxy import Proxy


@pytest.fixture(scope="session")
def postgres():
    with Cluster() as server:
        yield server.create()


@pytest.fixture
def database(postgres):
    made = postgres.new_database()
    yield made
    postgres.sql(f"drop database {made.name} with (force)")


@pytest.fixture
def proxy(postgres):
    with Proxy(postgres) as running:
        yield running


@pytest.fixture
def new_pod(tmp_path_factory, database):
    """Makes pods that last for one test, and leaves starting them to it."""
    with ExitStack() as stack:

        def make(url=None, *flags, policy=None):
            url = database.url() if url is None else url
            return stack.enter_context(Pod(tmp_path_factory.mktemp("pod"), url, *flags, policy_text=policy))

        yield make


@pytest.fixture
def pods(new_pod):
    """Starts that many pods at once."""

    def start(count, url=None, policy=None):
        launched = [new_pod(url, policy=policy).launch() for _ in range(count)]
        return [pod.listening().ready() for pod in launched]

    return start
