"""Finds, starts, waits for and stops the programs that the tests use."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
INSTALLED = ROOT / "target/e2e"
# Only so that a broken test ends. Nothing is expected to come near it.
PATIENCE_SECONDS = int(os.environ.get("SAYSO_TEST_PATIENCE", "120"))


def program(name):
    path = shutil.which(name, path=INSTALLED / "kubernetes/bin") or shutil.which(name)
    assert path, f"{name} is missing: `scripts/test python` installs what these tests need"
    return path


def environment(home, **variables):
    """Inherits PATH alone, so no child sees the user's kubeconfig, sidecar or proxy."""
    return {"PATH": os.environ["PATH"], "HOME": str(home)} | {key: str(value) for key, value in variables.items()}


def run(argv, env, *, stdin="", check=True, **options):
    argv = [str(word) for word in argv]
    done = subprocess.run(
        argv, env=env, input=stdin, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options
    )
    assert not check or done.returncode == 0, f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def eventually(what, probe):
    """Returns the probe's first true answer."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return answer


def free_ports(count):
    """For servers that cannot be given port 0."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Process:
    """A child whose output goes to a file. Leaving its `with` block ends it."""

    def __init__(self, argv, env, log, **options):
        self.log = log
        with log.open("wb") as output:
            self.child = subprocess.Popen(
                [str(word) for word in argv], env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()

    def output(self):
        return self.log.read_text()

    def logged(self, message):
        """Its whole JSON log lines with that message."""
        lines = [json.loads(line) for line in self.output().split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line.get("message") == message]

    def until(self, what, probe):
        """Like `eventually`, but fails with the log as soon as the process has ended."""

        def while_alive():
            assert self.child.poll() is None, f"{self.log.stem} ended before {what}:\n{self.output()[-4000:]}"
            return probe()

        return eventually(what, while_alive)

    def wait(self):
        return self.child.wait(PATIENCE_SECONDS)
