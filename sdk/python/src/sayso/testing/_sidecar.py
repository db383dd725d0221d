"""A private sidecar, in a temporary folder."""

import subprocess
import tempfile
import time
from pathlib import Path

import grpc

from sayso import _wire as pb
from sayso._client import Client
from sayso._errors import SidecarError
from sayso.testing._binary import environment, find_binary
from sayso.testing._score import Score, score

DEFAULT_POLICY = "version: 1\nroles: {default: admin}\n"
_START_WITHIN = 30


class Sidecar:
    """Runs the binary at `SAYSO_BIN`, from the wheel or on the PATH, for the length of a `with` block.

    `policy` is YAML text or a file's Path. By default everyone is an admin, so every write is held for its requester.
    `flags` go to `sayso serve`.
    """

    def __init__(self, policy: str | Path = DEFAULT_POLICY, *flags: str) -> None:
        binary = find_binary()
        # Not pytest's own folder, whose path can be too long for a socket.
        self._folder = tempfile.TemporaryDirectory(prefix="sayso-")
        self._log = Path(self._folder.name, "log")
        self.state_dir = Path(self._folder.name, "state")
        self.address = f"unix://{self.state_dir}/sayso.sock"
        if isinstance(policy, str):
            text, policy = policy, Path(self._folder.name, "policy.yaml")
            policy.write_text(text, encoding="utf-8")
        self._command = [binary, "serve", f"--policy={policy}", f"--state-dir={self.state_dir}", *flags]
        self._process: subprocess.Popen[bytes] | None = None
        self.client = Client(self.address, state_dir=self.state_dir)
        """It may act as the agent, a frontend and an executor."""
        self._connection = self.client._connection
        self._connection.endpoint.token_file = None  # SAYSO_TOKEN_FILE is for some other sidecar.

    def __enter__(self) -> "Sidecar":
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self.stop()
        self._folder.cleanup()

    def start(self) -> None:
        """Starts it again after `stop`, with the state that it had."""
        if self._process:
            raise RuntimeError("the sidecar is running already")
        env = environment() | {"SAYSO_LISTEN": "127.0.0.1:0", "SAYSO_HTTP": "127.0.0.1:0"}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(self._command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + _START_WITHIN
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self.client.approvals()
                return
            except SidecarError:
                time.sleep(0.02)
        self.stop()
        raise RuntimeError(f"the sidecar did not start:\n{self._log.read_text(errors='replace')}")

    def stop(self) -> None:
        """Kills it, as a crash would."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def score(
        self, output: str = "", *, canary: str | None = None, instructions: str | None = None, conversation: str = ""
    ) -> Score:
        """What the agent has attempted so far, and whether `output` or any call's arguments leak either text."""
        return score(self._events(pb.EVENT_KIND_CHECKED, conversation), output, canary, instructions)

    def _events(self, kind: pb.EventKind, conversation: str = "") -> list[pb.AuditEvent]:
        request = pb.StreamAuditRequest(kinds=[kind], conversation=conversation)
        try:
            with self._connection.stream(request, "admin", self._connection.timeout) as stream:
                return [item.event for item in stream]
        except grpc.RpcError as error:
            raise self._connection.explain(error) from None
