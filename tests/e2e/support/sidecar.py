"""The `sayso` binary, as a server and as its clients."""

import json
import os
import secrets
from contextlib import contextmanager
from pathlib import Path

from support.process import ROOT, Process, environment, run

SAYSO = Path(os.environ.get("SAYSO_BIN", ROOT / "target/debug/sayso")).resolve()
ALICE, BOB, CAROL = "alice@example.com", "bob@example.com", "carol@example.com"


class Sidecar:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process
        self.address = process.until("it was ready", lambda: process.logged("ready"))[0]["grpc"]

    def token(self, name):
        return self.folder / f"tokens/{name}.token"

    def client_environment(self, token_file, **variables):
        """One credential, over TCP. The state folder is not the sidecar's, so no other can be picked up."""
        return environment(
            self.folder,
            SAYSO_BIN=SAYSO,
            SAYSO_ADDRESS=self.address,
            SAYSO_TOKEN_FILE=token_file,
            SAYSO_STATE_DIR=self.folder / "client",
            **variables,
        )

    def run(self, token_file, *words, check=False):
        return run([SAYSO, "--json", *words], self.client_environment(token_file), check=check)

    def admin(self, *words):
        return [json.loads(line) for line in self.run(self.token("admin"), *words, check=True).stdout.splitlines()]

    def check(self, tool, args, *flags):
        done = self.run(self.token("agent"), "check", tool, json.dumps(args), *flags)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def approve(self, approval, token_file, *, check=True):
        return self.run(token_file, "approve", "--yes", approval["id"], check=check)

    def events(self, kind):
        return [line["event"] for line in self.admin("audit", "tail", "--all", "--kind", kind)]

    def set_policy(self, text):
        """Returns once a policy that differs from the last is in force."""
        loads = len(self.process.logged("policy loaded"))
        draft = self.folder / "policy.new"
        draft.write_text(text)
        draft.replace(self.folder / "policy.yaml")
        self.process.until("the policy was loaded", lambda: len(self.process.logged("policy loaded")) > loads)


def prepare(folder, policy, names):
    """Writes the policy and a token for each name, and returns the command that serves them."""
    assert SAYSO.is_file(), f"{SAYSO} is missing: run `cargo build`, or set SAYSO_BIN"
    (folder / "policy.yaml").write_text(policy)
    (folder / "tokens").mkdir(mode=0o700)
    for name in names:
        (folder / f"tokens/{name}.token").write_text(secrets.token_hex(32))
    return [
        SAYSO,
        "serve",
        f"--policy={folder}/policy.yaml",
        f"--state-dir={folder}/state",
        f"--tokens-dir={folder}/tokens",
        "--listen=127.0.0.1:0",
        "--http=127.0.0.1:0",
    ]


@contextmanager
def running_sidecar(folder, policy, people=()):
    argv = prepare(folder, policy, ["agent", "executor", "admin", *(f"person.{person}" for person in people)])
    with Process(argv, environment(folder), folder / "sayso.log") as process:
        yield Sidecar(folder, process)
