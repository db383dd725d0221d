"""The servers that are compared, each on a Unix socket, under an equivalent policy.

Each knows that the tool is a read that anyone may call, and denies it outside three namespaces. Each gets the same
person, conversation and 300 bytes of arguments in its own request format, and logs the decision with its input to a
file. Only Sayso also hashes the arguments, chains the log and syncs it.

The peers run with no access log, telemetry or version check, and with GOGC=400, which buys them speed with memory.
"""

import http.client
import json
import os
import socket
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from google.protobuf.struct_pb2 import Struct

from . import rpc
from .load import Target, grpc_frame
from .process import Process, count_lines, listens
from .run import Run, ensure
from .sidecar import CHECK_TOOL, Sidecar
from .workload import ALICE, ALLOWED, CONVERSATION, DENIED, NAMESPACES, TOOL, args_json

GO = {"GOGC": "400"}

REGO = f"""package gate

levels := {{"{TOOL}": "read", "scale": "confirm"}}

default allow := false

allow if {{
    levels[input.tool] == "read"
    not denied
}}

denied if {{
    input.tool == "{TOOL}"
    not input.args.namespace in {NAMESPACES}
}}
"""

CERBOS_POLICY = f"""apiVersion: api.cerbos.dev/v1
resourcePolicy:
  resource: tool
  version: default
  rules:
    - actions: [{TOOL}]
      roles: [viewer, operator]
      effect: EFFECT_ALLOW
      condition: {{match: {{expr: 'R.attr.namespace in {NAMESPACES}'}}}}
"""


@dataclass
class Contender:
    name: str
    target: Target
    # Counts the allows in its log. The echo has none.
    logged: Callable[[], int] | None = None


def sayso(run: Run) -> Contender:
    sidecar = Sidecar(run)
    return Contender("Sayso", sidecar.reads(), sidecar.logged_reads)


def echo(run: Run) -> Contender:
    """Bare tonic, which decodes Sayso's request and sends it back."""
    address, request = run.socket(), rpc.check_request(TOOL, args_json(ALLOWED))
    process = Process(run, run.folder(), [os.environ["SAYSO_ECHO"], "echo", address])
    process.until(lambda: listens(address))
    with rpc.connect(address) as channel:
        answer = rpc.send(channel, CHECK_TOOL, request)
    parse = rpc.MESSAGES["sayso.v1.CheckToolRequest"].FromString
    ensure(parse(answer) == parse(request), "a wrong echo")
    return Contender("tonic echo", Target(process, address, CHECK_TOOL, grpc_frame(request), len(grpc_frame(answer))))


def opa(run: Run) -> Contender:
    """An optimised bundle, asked through the REST API over HTTP/1.1 with keep-alive."""
    folder, address, binary, path = run.folder(), run.socket(), os.environ["OPA_BIN"], "/v1/data/gate/allow"
    (folder / "gate.rego").write_text(REGO)
    subprocess.run([binary, "build", "--optimize=1", "--entrypoint=gate/allow", "gate.rego"], cwd=folder, check=True)
    flags = ["--skip-version-check", "--log-level=error", "--optimize-store-for-read-speed"]
    flags += ["--set=decision_logs.console=true", f"--addr=unix://{address}", "--bundle", "bundle.tar.gz"]
    process = Process(run, folder, [binary, "run", "--server", *flags], GO)
    process.until(lambda: listens(address))

    def ask(namespace: str, expected: bool) -> tuple[bytes, bytes]:
        call = {"tool": TOOL, "subject": ALICE, "conversation": CONVERSATION, "args": json.loads(args_json(namespace))}
        request, connection = json.dumps({"input": call}).encode(), http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(address))
            connection.request("POST", path, request, {"content-type": "application/json"})
            answer = connection.getresponse().read()
        ensure(json.loads(answer).get("result") is expected, f"OPA disagrees on {namespace}: {answer!r}")
        return request, answer

    ask(DENIED, False)
    request, answer = ask(ALLOWED, True)
    target = Target(process, address, path, request, len(answer), is_grpc=False, sent=1)
    return Contender("OPA", target, lambda: count_lines('"result":true', [process.log]))


def field(number: int, value: str | bytes) -> bytes:
    """A length-delimited protobuf field of under 16 KiB, which is all that a request to Cerbos needs."""
    data = value.encode() if isinstance(value, str) else value
    size = [len(data)] if len(data) < 128 else [len(data) & 127 | 128, len(data) >> 7]
    return bytes([number << 3 | 2, *size]) + data


def cerbos_request(namespace: str) -> bytes:
    """A cerbos.request.v1.CheckResourcesRequest."""
    args = Struct()
    args.update(json.loads(args_json(namespace)))
    attributes = [field(4, field(1, key) + field(2, value.SerializeToString())) for key, value in args.fields.items()]
    resource = field(1, "tool") + field(3, CONVERSATION) + b"".join(attributes)
    principal = field(1, ALICE) + field(3, "operator")
    return field(3, principal) + field(4, field(1, TOOL) + field(2, resource))


def cerbos(run: Run) -> Contender:
    """Asked through gRPC, with no schema validation, metrics or watching of the policy."""
    folder, address, path = run.folder(), run.socket(), "/cerbos.svc.v1.CerbosService/CheckResources"
    (folder / "policies").mkdir()
    (folder / "policies/tool.yaml").write_text(CERBOS_POLICY)
    log = folder / "decisions.log"
    config = {
        "server": {
            "grpcListenAddr": f"unix:{address}",
            "httpListenAddr": f"unix:{run.socket()}",
            "metricsEnabled": False,
        },
        "storage": {"driver": "disk", "disk": {"directory": "policies", "watchForChanges": False}},
        "schema": {"enforcement": "none"},
        "telemetry": {"disabled": True},
        "audit": {
            "enabled": True,
            "accessLogsEnabled": False,
            "decisionLogsEnabled": True,
            "backend": "file",
            "file": {"path": str(log)},
        },
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    argv = [os.environ["CERBOS_BIN"], "server", "--config=config.yaml", "--log-level=error"]
    process = Process(run, folder, argv, GO | {"CERBOS_NO_TELEMETRY": "1"})
    process.until(lambda: listens(address))

    def ask(namespace: str, effect: int) -> bytes:
        with rpc.connect(address) as channel:
            answer = rpc.send(channel, path, cerbos_request(namespace))
        # The entry for this action in the map of effects.
        ensure(field(1, TOOL) + bytes([2 << 3, effect]) in answer, f"Cerbos disagrees on {namespace}: {answer!r}")
        return answer

    ask(DENIED, effect=2)
    answer = ask(ALLOWED, effect=1)
    target = Target(process, address, path, grpc_frame(cerbos_request(ALLOWED)), len(grpc_frame(answer)), sent=1)
    return Contender("Cerbos", target, lambda: count_lines("EFFECT_ALLOW", [log]))
