"""Holds the only write credential, and runs a call only after spending a grant for it.

A connection carries one line of JSON each way: {"tool", "args", "grant"}, then {"ok", "message"}.
"""

import argparse
import contextlib
import json
import logging
import re
import signal
import socket
import threading
from pathlib import Path

import gate
from calls import Call, CallError, parse_call
from changes import plan
from cluster import Cluster

MAX_REQUEST_BYTES = 16 * 1024
IDLE_SECONDS = 10
POLL_SECONDS = 0.2

log = logging.getLogger("executor")


def parse_request(line: bytes) -> tuple[Call, str]:
    """The only reading of the agent's bytes. The sidecar and the cluster both get what comes out of it."""
    if len(line) > MAX_REQUEST_BYTES:
        raise CallError(f"the request is over the limit of {MAX_REQUEST_BYTES} bytes")
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise CallError("the request is not JSON") from error
    if not isinstance(request, dict):
        raise CallError("the request is not a JSON object")
    grant = request.get("grant")
    if not isinstance(grant, str) or not re.fullmatch(r"[A-Za-z0-9_.-]+", grant):
        raise CallError("the request has no grant")
    return parse_call(request.get("tool"), request.get("args")), grant


def apply(cluster: Cluster, call: Call) -> str:
    change = plan(cluster, call.tool, call.args)
    untrue = [f"{key} is {value}" for key, value in change.call.args.items() if call.args[key] != value]
    if untrue:
        raise CallError(f"the cluster is not as the approved call says: {', '.join(untrue)}")
    cluster.patch(change.deployment, change.path, change.value)
    return f"{call.tool} ran on {call.args['namespace']}/{call.args['name']}"


def run(cluster: Cluster, line: bytes) -> tuple[bool, str]:
    try:
        call, grant = parse_request(line)
        decision_id = gate.redeem(call, grant)
    except CallError as error:
        return False, str(error)

    try:
        succeeded, message = True, apply(cluster, call)
    except CallError as error:
        succeeded, message = False, str(error)

    try:
        gate.report(decision_id, message, succeeded=succeeded)
    except CallError as error:
        message += f"; the result of {decision_id} is not in the audit: {error}"
    return succeeded, message


def answer(cluster: Cluster, connection: socket.socket) -> None:
    connection.settimeout(IDLE_SECONDS)
    with connection, connection.makefile("rb") as lines:
        succeeded, message = run(cluster, lines.readline(MAX_REQUEST_BYTES + 1))
        log.info("%s: %s", "done" if succeeded else "not done", message)
        connection.sendall(json.dumps({"ok": succeeded, "message": message}).encode() + b"\n")


def serve(cluster: Cluster, path: Path) -> None:
    """Takes one call at a time. A signal lets the call in hand finish and be reported."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if path.is_socket():
        path.unlink()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o660)
        listener.listen()
        listener.settimeout(POLL_SECONDS)
        log.info("listening on %s", path)
        while not stop.is_set():
            try:
                with contextlib.suppress(TimeoutError, ConnectionError):
                    answer(cluster, listener.accept()[0])
            except Exception:
                log.exception("a call failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Cluster.add_flags(parser)
    parser.add_argument("--socket", required=True, type=Path, help="where to listen for the agent")
    flags = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    serve(Cluster.from_flags(flags), flags.socket)


if __name__ == "__main__":
    main()
