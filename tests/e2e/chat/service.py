"""What the stand-ins share: messages as people see them, a web server, and faults on demand."""

import json
import threading
import time
import traceback
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.process import PATIENCE_SECONDS


class Place(NamedTuple):
    channel: str
    thread: str | None = None


class Input(NamedTuple):
    """Its kind is `text`, `one` or `any`. `options` maps each label to its value."""

    name: str
    kind: str
    options: dict
    initial: list


@dataclass(frozen=True)
class View:
    """What a message looks like. `buttons` maps each label to what a click on it sends."""

    text: str
    buttons: dict
    links: list
    inputs: dict = field(default_factory=dict)
    mentions: list = field(default_factory=list)


@dataclass
class Message:
    id: str
    place: Place
    # The place of a reply to it.
    thread: Place
    body: dict
    view: View
    viewer: str | None = None


@dataclass
class Fault:
    """Meets the next `times` requests to `find`, `post`, `update`, `whisper`, `identify` or `look up`.

    Its kind is `limit`, `down`, `error`, or `lost`: the request takes effect, and the connection is cut.
    """

    action: str
    kind: str
    times: float = 1
    retry_after: int = 1
    met: list = field(default_factory=list)


class RefusalError(Exception):
    """Carries the service's answer."""


def post(address, path, body, headers):
    connection = HTTPConnection(address, timeout=PATIENCE_SECONDS)
    try:
        connection.request("POST", path, body.encode(), headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        service, body = self.server.service, self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            assert self.headers["user-agent"].startswith("sayso/") or self.path.endswith("api.test")
            with service.lock:
                answer = service.handle(self.command, self.path, self.headers, body)
        except RefusalError as refusal:
            answer = refusal.args
        except Exception:
            service.violations.append(traceback.format_exc())
            answer = (400, {})
        if answer:
            status, content, *headers = answer
            self.send_response(status)
            for name, value in [("content-type", "application/json"), *headers]:
                self.send_header(name, value)
            self.send_header("content-length", str(len(data := json.dumps(content).encode())))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PATCH = serve  # noqa: N815

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.service.now())

    def log_message(self, *_):
        pass


class Service:
    """A request that breaks one of the service's rules is refused, and joins `violations`, which fails the test."""

    # How many seconds the service's clock is ahead of this machine's.
    skew = 0

    def __init__(self, folder, tls=None):
        self.folder, self.lock = folder, threading.RLock()
        self.messages, self.faults, self.violations, self.requests, self.secrets = [], [], [], [], []
        # Where the frontend listens.
        self.address = None
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.service = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def now(self):
        return time.time() + self.skew

    def fail(self, *args, **options):
        self.faults.append(fault := Fault(*args, **options))
        return fault

    def perform(self, action, work):
        self.requests.append((action, time.monotonic()))
        fault = next((one for one in self.faults if one.action == action and len(one.met) < one.times), None)
        if not fault:
            return 200, work()
        fault.met.append(time.monotonic())
        if fault.kind == "lost":
            work()
            return None
        return {
            "limit": (429, {}, ("retry-after", str(fault.retry_after))),
            "down": (503, {}),
            "error": self.INTERNAL_ERROR,
        }[fault.kind]

    def cards(self):
        return [message for message in self.messages if not message.viewer]
