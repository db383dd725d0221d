"""Two hosts, each a process with a sidecar of its own, on one PostgreSQL."""

import sys
from contextlib import ExitStack

import pytest

from common import SDK, approve, policy, reaching, results
from sayso import _wire as pb
from sayso.testing import Sidecar
from support.postgres import Cluster
from support.process import Process, eventually


@pytest.fixture(scope="module")
def postgres():
    with Cluster() as server:
        yield server.create()


@pytest.mark.parametrize("killed", ["while the call is held", "after claiming the answer"])
def test_the_other_host_resumes_once(postgres, tmp_path, killed):
    store, ledger = f"--store={postgres.new_database().url()}", tmp_path / "ledger"

    def start_host(name, sidecar, *moves):
        argv = [sys.executable, SDK / "tests/host.py", ledger, *moves]
        host = stack.enter_context(Process(argv, reaching(sidecar), tmp_path / f"{name}.log"))
        host.until("it listened", lambda: "listening" in host.output())
        return host

    def kill_the_first():
        first.child.kill()
        first.wait()
        one.stop()

    with ExitStack() as stack:
        one, two = (stack.enter_context(Sidecar(policy(), store)) for _ in range(2))
        first = start_host("first", one, "ask", "stall")
        [approval] = eventually("the approval", two.client.approvals)
        if killed == "while the call is held":
            second = start_host("second", two)
            kill_the_first()
            approve(two, approval)
        else:
            approve(two, approval)
            first.until("it claimed the answer", lambda: "claimed" in first.output())
            second = start_host("second", two)
            kill_the_first()

        second.until("it finished its claim", lambda: two._events(pb.EVENT_KIND_CLAIM_FINISHED))
        assert second.output().count("claimed") == second.output().count("resumed") == 1
        assert ledger.read_text() == "orders\n"
        assert two.client.approval(approval.id).state == "used"
        assert results(two) == [("socket", True, "")]
