"""The same workspace in Socket Mode."""

import json
import queue
import secrets
import threading
from contextlib import suppress

from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from chat.slack import MANIFEST, Slack, refuse
from support.process import PATIENCE_SECONDS

TYPES = {"event_callback": "events_api", "block_actions": "interactive", None: "slash_commands"}


class SlackSocket(Slack):
    def __init__(self, folder, tls=None):
        super().__init__(folder, tls)
        assert MANIFEST["settings"]["socket_mode_enabled"]
        self.app_token = self.secret("app-token", "xapp-")
        self.tickets, self.connections, self.acknowledged = set(), [], queue.Queue()
        self.sockets = serve(self.converse, "127.0.0.1", 0, ssl=tls, close_timeout=0)
        self.socket_url = f"{'wss' if tls else 'ws'}://127.0.0.1:{self.sockets.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self.sockets.serve_forever, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *_):
        self.sockets.shutdown()
        super().__exit__()

    def flags(self):
        return super().flags("app-token")

    def next_second(self):
        return int(self.now())

    def call(self, method, authorization, form):
        if method != "apps.connections.open":
            return super().call(method, authorization, form)
        if authorization != f"Bearer {self.app_token}":
            refuse("invalid_auth")
        self.secrets.append(ticket := secrets.token_hex(16))
        self.tickets.add(path := f"/link/?ticket={ticket}")
        return self.perform("connect", lambda: {"ok": True, "url": self.socket_url + path})

    def converse(self, connection):
        if connection.request.path not in self.tickets:
            self.violations.append("a ticket was used twice")
            return
        self.user_agent = connection.request.headers.get("user-agent")
        self.tickets.remove(connection.request.path)
        self.connections.append(connection)
        with suppress(ConnectionClosed):
            connection.send(json.dumps({"type": "hello", "num_connections": 1}))
            for message in connection:
                self.acknowledged.put(json.loads(message))

    def send(self, event, *, again=False):
        payload, _ = event
        envelope = {"type": TYPES[payload.get("type")], "envelope_id": secrets.token_hex(8), "payload": payload}
        envelope |= {"accepts_response_payload": False, "retry_attempt": int(again), "retry_reason": ""}
        expected = SocketModeResponse(SocketModeRequest.from_dict(envelope).envelope_id).to_dict()
        self.connections[-1].send(json.dumps(envelope))
        assert self.acknowledged.get(timeout=PATIENCE_SECONDS) == expected
