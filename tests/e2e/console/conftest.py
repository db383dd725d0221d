"""One Chromium for these tests, and a sidecar and a fresh profile for each."""

from contextlib import ExitStack, closing

import pytest

from console.browser import new_page, running_chromium
from support.pod import Pod


# Playwright keeps an event loop running, so it must end before other tests begin.
@pytest.fixture(scope="package")
def chromium():
    with running_chromium() as running:
        yield running


@pytest.fixture
def open_page(chromium):
    """Makes pages. A script error, or anything that the content security policy blocks, fails the test."""
    faults = []

    def make(**options):
        page = new_page(chromium, **options)
        stack.enter_context(closing(page.context))
        page.context.on("weberror", lambda fault: faults.append(fault.error.stack or fault.error.message))
        page.context.on("console", lambda line: faults.append(line.text) if is_blocked(line) else None)
        return page

    with ExitStack() as stack:
        yield make
    assert not faults


def is_blocked(line):

    is_the_providers = "/interaction/" in line.location["url"]
    return not is_the_providers and any(words in line.text for words in ["Content Security Policy", "Trusted"])


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def start_pod(tmp_path_factory):
    with ExitStack() as stack:
        yield lambda policy=None, *flags: stack.enter_context(
            Pod(tmp_path_factory.mktemp("pod"), None, *flags, policy_text=policy)
        ).start()


@pytest.fixture
def pod(start_pod):
    return start_pod()
