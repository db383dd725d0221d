"""The executor example's processes, and the moves that a hostile agent could make by hand."""

import json
import socket
import sys
from contextlib import contextmanager

from support.process import PATIENCE_SECONDS, ROOT, Process
from support.sidecar import ALICE

EXAMPLE = ROOT / "examples/executor"
POLICY = (EXAMPLE / "policy.yaml").read_text()
OLD_IMAGE, NEW_IMAGE = "registry.example.com/shop:1", "registry.example.com/shop:2"


def edited_policy(old, new):
    assert POLICY.count(old) == 1, f"policy.yaml should hold {old!r} once"
    return POLICY.replace(old, new)


def scaling(name, to_replicas=5, **changes):
    return {"namespace": "web", "name": name, "from_replicas": 2, "to_replicas": to_replicas} | changes


def approved_grant(sidecar, tool, args):
    held = sidecar.check(tool, args, "--subject", ALICE)
    assert held["verdict"] == "VERDICT_APPROVAL_REQUIRED", held
    sidecar.approve(held["approval"], sidecar.token(f"person.{ALICE}"))
    return sidecar.check(tool, args, "--subject", ALICE)["grant"]


class Example:
    def __init__(self, folder, cluster, sidecar):
        self.folder, self.cluster, self.sidecar = folder, cluster, sidecar
        self.socket = folder / "executor.sock"

    def start(self, role, *words, **variables):
        """Starts agent.py or executor.py, with that role's two credentials."""
        argv = [
            sys.executable,
            EXAMPLE / f"{role}.py",
            f"--kube-server={self.cluster.server}",
            f"--kube-ca={self.cluster.ca_file}",
            f"--kube-token={self.cluster.token_file(role)}",
            *words,
        ]
        env = self.sidecar.client_environment(self.sidecar.token(role), **variables)
        return Process(argv, env, self.folder / f"{role}.log")

    def agent(self, *words, subject=ALICE):
        return self.start("agent", f"--executor={self.socket}", *words, SAYSO_SUBJECT=subject)

    def pending(self, agent):
        """The approval that the agent waits for, as Alice sees it."""
        alice = self.sidecar.token(f"person.{ALICE}")

        def listed():
            return json.loads(self.sidecar.run(alice, "approvals", "list", check=True).stdout).get("approvals")

        [approval] = agent.until("it asked", listed)
        return approval

    def grant(self, tool, args):
        return approved_grant(self.sidecar, tool, args)

    def send_line(self, line):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE_SECONDS)
            connection.connect(str(self.socket))
            connection.sendall(line + b"\n")
            with connection.makefile("rb") as lines:
                return json.loads(lines.readline())

    def send(self, tool, args, grant):
        return self.send_line(json.dumps({"tool": tool, "args": args, "grant": grant}).encode())

    @contextmanager
    def changing_nothing(self):
        before = self.cluster.snapshot()
        yield
        assert self.cluster.snapshot() == before

    def assert_refused(self, tool, args, grant, cause):
        with self.changing_nothing():
            answer = self.send(tool, args, grant)
        assert not answer["ok"], answer
        assert cause in answer["message"]

    def assert_runs(self, tool, args, grant):
        before = self.cluster.settled(args["namespace"], args["name"])["spec"]
        answer = self.send(tool, args, grant)
        assert answer["ok"], answer
        after = self.cluster.settled(args["namespace"], args["name"])["spec"]
        assert after != before
        assert after["replicas"] == args.get("to_replicas", before["replicas"])


@contextmanager
def running_example(folder, cluster, sidecar):
    example = Example(folder, cluster, sidecar)
    with example.start("executor", f"--socket={example.socket}") as executor:
        executor.until("it listened", lambda: "listening on" in executor.output())
        yield example
        assert "Traceback" not in executor.output()
