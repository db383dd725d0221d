"""A server at a URL: sessions that end, redirects, and errors that have no id."""

import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mcp_proxy.clients import python
from mcp_proxy.test_sdks import NOTES, serving
from mcp_proxy.wire import is_held
from support.process import Process, environment, eventually, free_ports

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
ERROR = {"code": -32000, "message": "not today"}


def initialize(proxy):
    proxy.ask("initialize", **HELLO)
    proxy.send("notifications/initialized")


@contextmanager
def scripted(respond):
    """Yields its origin and the requests that it has had. `respond` returns a status, headers and a body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.message = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            requests.append(self)
            status, headers, body = respond(self) if self.message else (405, {}, {})
            self.send_response(status)
            for name, value in ({"content-type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps({"jsonrpc": "2.0"} | body).encode())

        def do_GET(self):
            self.do_POST()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda respond: stack.enter_context(scripted(respond))


@pytest.fixture
def connect(start_proxy):
    return lambda url, *flags: start_proxy("--wait=0s", "--url", url, *flags, server=None)


def ping(proxy):
    proxy.send("ping", id="p")
    return proxy.answer("p")


def agree(request):
    return 200, {}, {"id": request.message.get("id"), "result": {}}


def test_an_approved_call_runs_once_in_a_new_session_after_the_sdk_server_restarts(connect, gate, tmp_path):
    [port] = free_ports(1)

    @contextmanager
    def notes(log):
        with Process([*NOTES, port], environment(tmp_path), tmp_path / log) as process:
            process.until("it listened", lambda: "running on" in process.output())
            yield process

    arguments = {"path": str(tmp_path / "note"), "content": "once"}
    proxy = connect(f"http://127.0.0.1:{port}/mcp")
    with notes("first.log") as server:
        initialize(proxy)
        assert is_held(proxy.call("append", arguments))
        server.child.kill()
    gate.approve()
    with notes("second.log") as server:
        calls = [proxy.begin("append", arguments), proxy.begin("greet", {"name": "again"})]
        assert [proxy.answer(call)["result"]["content"][0]["text"] for call in calls] == ["appended", "hello again"]
        eventually("the new session's stream", lambda: '"GET /mcp HTTP/1.1" 200' in server.output())
        assert server.output().count('" 202') == 1, "one `initialized`, so one new session"
        server.child.kill()
    assert (tmp_path / "note").read_text() == "once"
    assert [message.get("method") for message in proxy.unread] == ["notifications/tools/list_changed"]


@pytest.mark.parametrize(("is_answered", "tries"), [(False, 2), (True, 1)])
def test_a_request_is_repeated_once_at_most_and_not_if_the_404_answers_it(connect, serve, is_answered, tries):
    def respond(request):
        if request.message["method"] == "ping":
            return 404, {}, {"id": "p" if is_answered else None, "error": ERROR}
        return 200, {"mcp-session-id": str(len(requests))}, {"id": request.message.get("id"), "result": HELLO}

    origin, requests = serve(respond)
    initialize(proxy := connect(origin))
    assert ping(proxy)["error"] == ERROR
    openings = [request for request in requests if request.message.get("method") == "initialize"]
    assert [(each.message["params"], each.headers["mcp-session-id"]) for each in openings] == [(HELLO, None)] * 2
    assert [request.message.get("method") for request in requests].count("ping") == tries


def test_starlettes_redirect_is_followed(gate, tmp_path):
    with serving(NOTES, tmp_path) as url:
        for mode in "auto", "legacy":
            seen = python(
                gate.proxy("--url", f"{url}/"), gate.environment(), mode, [["call", "greet", {"name": "you"}]]
            )
            assert seen["results"][0]["content"][0]["text"] == "hello you"
    assert "307 Temporary Redirect" in (tmp_path / "server.log").read_text()


@pytest.fixture
def key_flag(tmp_path):
    (tmp_path / "headers").write_text("Authorization: Bearer one\nX-Api-Key: two\n")
    return f"--header-file={tmp_path}/headers"


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_within_the_origin_keeps_the_request_whole(connect, serve, key_flag, status):
    origin, requests = serve(lambda each: agree(each) if each.path == "/new" else (status, {"location": "/new"}, {}))
    assert ping(connect(f"{origin}/old", key_flag))["result"] == {}
    assert [(each.headers["authorization"], each.headers["x-api-key"]) for each in requests] == [
        ("Bearer one", "two")
    ] * 2


@pytest.mark.parametrize(("status", "location", "tries"), [(307, "{other}", 1), (302, "/new", 1), (307, "/", 6)])
def test_no_other_redirect_is_followed(connect, serve, key_flag, status, location, tries):
    other, strayed = serve(agree)
    origin, requests = serve(lambda _: (status, {"location": location.format(other=other)}, {}))
    assert f"it answered {status}" in ping(connect(origin, key_flag))["error"]["message"]
    assert (len(requests), strayed) == (tries, [])


@pytest.mark.parametrize("fields", [{}, {"id": None}, {"id": "server-error"}])
def test_an_error_without_the_requests_id_answers_it(connect, serve, fields):
    origin, _ = serve(lambda _: (400, {}, fields | {"error": ERROR}))
    proxy = connect(origin)
    assert ping(proxy)["error"] == ERROR
    proxy.send("notifications/roots/list_changed")
    assert proxy.answer(None)["error"] == ERROR


def test_the_sdk_servers_own_words_reach_a_client_that_has_no_session(connect, tmp_path):
    with serving(NOTES, tmp_path) as url:
        assert "Missing session ID" in ping(connect(url))["error"]["message"]


def test_an_error_with_no_id_passes_on_stdio_too(proxy):
    proxy.ask("test/print", line=(line := json.dumps({"jsonrpc": "2.0", "error": ERROR})))
    assert line in proxy.lines
