"""A sidecar of a fleet, which can be stopped and started again on the same state."""

import json
import secrets
import signal
from http.client import HTTPConnection

from support.process import PATIENCE_SECONDS, Process, environment, run
from support.rpc import Client, status_of
from support.sidecar import ALICE, BOB, CAROL, SAYSO, prepare

CREDENTIALS = ["agent", "approver", "executor", "admin"]
REMEMBER = {
    "name": "similar",
    "tools": ["scale"],
    "effect": "remember",
    "remember": {"scope": '["scale in " + args.namespace]', "for": "1h"},
}


def policy(*rules, approvals=None, more_tools=None, **sections):
    """`get` is a read, `scale` and `edit` need their requester, `drop` one more person, and `restart` nobody."""
    usual = [
        {"name": "two", "tools": ["drop"], "effect": "require_approval", "quorum": {"others": 1}},
        {"name": "alone", "tools": ["restart"], "effect": "unattended"},
    ]
    levels = {"get": "read", "scale": "confirm", "edit": "confirm", "restart": "confirm", "drop": "destructive"}
    levels |= more_tools or {}
    terms = {"pending_for": "1h", "valid_for": "1h", "grant_for": "1h", "max_pending": 5000}
    document = {
        "version": 1,
        "roles": {"admin": [ALICE, BOB, CAROL]},
        "tools": {tool: {"level": level} for tool, level in levels.items()},
        "approvals": terms | (approvals or {}),
        "rules": [*usual, *rules],
    }
    return json.dumps(document | sections)


class Pod:
    """It also has the methods of its `Client`."""

    def __init__(self, folder, url, *flags, policy_text=None):
        self.folder, self.url, self.process, self.client = folder, url, None, None
        self.argv = [*prepare(folder, policy_text or policy(), CREDENTIALS), *flags]
        self.tokens = {name: (folder / f"tokens/{name}.token").read_text() for name in CREDENTIALS}
        self.starts, self.variables = 0, {}

    def __getattr__(self, name):
        return getattr(self.client, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.kill()
        if self.client:
            self.client.channel.close()

    def launch(self):
        self.starts += 1
        argv = [*self.argv, *([f"--store={self.url}"] if self.url else [])]
        self.process = Process(
            argv, environment(self.folder, **self.variables), self.folder / f"sayso-{self.starts}.log"
        )
        return self

    def listening(self):
        [self.addresses] = self.process.until("it listened", lambda: self.process.logged("ready"))
        old, self.client = self.client, Client(self.addresses["grpc"], self.tokens)
        if old:
            old.channel.close()
        return self

    def ready(self):
        self.process.until("it was ready", lambda: self.is_ready() and self.status().store_reachable)
        return self

    def start(self):
        return self.launch().listening().ready()

    def refusal(self):
        """What it says when it will not start."""
        process = self.launch().process
        assert process.wait() != 0
        assert not process.logged("ready")
        return process.output()

    def set_policy(self, text):
        """Returns once a policy that differs from the last is in force."""
        before = self.status().policy_version
        (draft := self.folder / "policy.new").write_text(text)
        draft.replace(self.folder / "policy.yaml")
        self.process.until("the policy was loaded", lambda: self.status().policy_version != before)

    def set_token(self, name):
        """Adds or replaces a token, from the next start on."""
        self.tokens[name] = secrets.token_hex(32)
        (self.folder / f"tokens/{name}.token").write_text(self.tokens[name])
        return self

    def open_session(self):
        """Signs an admin in to the console, and returns the session's token."""
        link = self.call("CreateConsoleLink", "admin").link
        return self.call("OpenConsoleSession", "admin", link=link).session

    def takes(self, token):
        """Whether the token lets an admin in."""
        self.tokens["tried"] = token
        return status_of(lambda: self.call("GetStatus", "tried")) == "OK"

    def signal(self, number):
        self.process.child.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def drain(self):
        self.signal(signal.SIGTERM)
        assert self.process.wait() == 0, self.process.output()

    def http(self, path):
        connection = HTTPConnection(self.addresses["http"], timeout=PATIENCE_SECONDS)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def is_ready(self):
        return self.http("/readyz")[0] == 200

    def metric(self, name):
        [line] = [line for line in self.http("/metrics")[1].splitlines() if line.startswith(f"sayso_{name} ")]
        return float(line.split()[1])

    def command(self, *words, check=True):
        env = environment(
            self.folder, SAYSO_ADDRESS=self.addresses["grpc"], SAYSO_TOKEN_FILE=self.folder / "tokens/admin.token"
        )
        return run([SAYSO, "--json", *words], env, check=check)

    def public_key_file(self):
        path = self.folder / "public.json"
        path.write_text(self.command("keys", "show", f"--state-dir={self.folder}/state").stdout)
        return path


def verify(url, pods, *flags):
    """The report of `audit verify` on a database, or else on a lone pod's journal, trusting those pods' keys."""
    keys = [f"--public-key={pod.public_key_file()}" for pod in pods]
    where = f"--store={url}" if url else f"--state-dir={pods[0].folder}/state"
    done = run([SAYSO, "--json", "audit", "verify", where, *keys, *flags], environment("/"), check=False)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert report["ok"] == (done.returncode == 0)
    return report
