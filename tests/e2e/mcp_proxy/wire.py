"""A client that writes lines as they are given, and sees every line that comes back."""

import itertools
import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

from support.process import PATIENCE_SECONDS

RECORDER = [sys.executable, "-IS", Path(__file__).with_name("recorder.py")]
MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
RAN = {"content": [{"type": "text", "text": "ran"}]}


def refusal(result):
    """What the model reads."""
    assert result.get("isError") is True, result
    return result["content"][0]["text"]


def is_held(result):
    return "make the same call again" in refusal(result)


class Wire:
    def __init__(self, argv, env, folder):
        self.folder, self.ids = folder, itertools.count(100)
        self.incoming, self.lines, self.unread = queue.Queue(), [], []
        with (folder / "stderr").open("wb") as stderr:
            self.child = subprocess.Popen(
                argv, env=env, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
            )
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.leave()
        self.reader.join()
        self.child.stdout.close()

    def read(self):
        for line in self.child.stdout:
            self.incoming.put(line.decode())
        self.incoming.put(None)

    def leave(self):
        """Closes the proxy's input, and returns its exit status."""
        self.child.stdin.close()
        return self.child.wait(PATIENCE_SECONDS)

    def write(self, line):
        self.child.stdin.write((line if isinstance(line, bytes) else line.encode()) + b"\n")
        self.child.stdin.flush()

    def send(self, method, **fields):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}))

    def take(self, wanted):
        """The first such message. Every line on the way must be JSON-RPC."""
        while not (message := next(filter(wanted, self.unread), None)):
            line = self.incoming.get(timeout=PATIENCE_SECONDS)
            assert line, f"the proxy ended:\n{self.stderr()}"
            assert json.loads(line).get("jsonrpc") == "2.0", line
            self.lines.append(line.removesuffix("\n"))
            self.unread.append(json.loads(line))
        self.unread.remove(message)
        return message

    def answer(self, request_id):
        return self.take(lambda message: "method" not in message and message.get("id") == request_id)

    def ask(self, method, **params):
        self.send(method, id=(request_id := next(self.ids)), params=params)
        return self.answer(request_id)["result"]

    def begin(self, name, arguments=None, **params):
        """Sends a tool call, and returns its id."""
        params = {"name": name, "arguments": arguments or {}, **params}
        self.send("tools/call", id=(request_id := next(self.ids)), params=params)
        return request_id

    def call(self, name, arguments=None, **params):
        return self.answer(self.begin(name, arguments, **params))["result"]

    def received(self):
        """The lines that have reached the server. A ping goes first, so that none is still on its way."""
        self.ask("ping")
        return (self.folder / "received").read_text().splitlines()

    def ran(self):
        return [json.loads(line)["params"]["name"] for line in self.received() if "tools/call" in line]

    def stderr(self):
        return (self.folder / "stderr").read_text()
