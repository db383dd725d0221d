"""The OpenTelemetry Collector's OTLP receiver, as otel-tui embeds it, and a relay that keeps what it is sent."""

import os
import pty
import socket
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.process import INSTALLED, environment, eventually, free_ports

TOKEN = "collector-canary"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_collector(folder):
    """Its `screen` is all that it has drawn."""
    grpc, http = free_ports(2)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (50, 250))
    argv = ["setsid", "--ctty", INSTALLED / "otel/bin/otel-tui", "--host=127.0.0.1", f"--grpc={grpc}", f"--http={http}"]
    env = environment(folder, TERM="xterm", AUTH_TOKEN=TOKEN)
    child = subprocess.Popen([*argv, "--disable-internal-metrics"], env=env, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    collector = SimpleNamespace(grpc=grpc, http=http, screen=bytearray())

    def watch():
        with suppress(OSError):
            while drawn := os.read(ours, 1 << 16):
                collector.screen += drawn

    (watcher := threading.Thread(target=watch)).start()
    try:
        eventually("the collector", lambda: listens(grpc) and listens(http))
        yield collector
    finally:
        child.kill()
        child.wait()
        watcher.join()
        os.close(ours)


@contextmanager
def running_relay(collector):
    """It keeps only what the collector has accepted."""
    kept = SimpleNamespace(spans=[], logs=[], bodies=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            onward = HTTPConnection("127.0.0.1", collector.http)
            onward.request("POST", self.path, body, dict(self.headers))
            status = onward.getresponse().status
            onward.close()
            if status == 200 and self.path == "/v1/traces":
                resources = ExportTraceServiceRequest.FromString(body).resource_spans
                kept.spans += [span for one in resources for scope in one.scope_spans for span in scope.spans]
            elif status == 200:
                resources = ExportLogsServiceRequest.FromString(body).resource_logs
                kept.logs += [log for one in resources for scope in one.scope_logs for log in scope.log_records]
            kept.bodies.append(body)
            self.send_response(status)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        kept.port = server.server_port
        try:
            yield kept
        finally:
            server.shutdown()
