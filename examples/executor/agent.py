"""Proposes one change, waits for a person, and hands the grant to the executor.

The command line stands in for a model's tool call. This process can read the cluster and cannot write to it.
"""

import argparse
import json
import socket
import sys

import gate
from calls import RESTART, ROLLBACK, SCALE, Call, CallError
from changes import plan
from cluster import Cluster

TIMEOUT_SECONDS = 180


def execute(socket_path: str, call: Call, grant: str) -> str:
    request = {"tool": call.tool, "args": call.args, "grant": grant}
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(socket_path)
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as lines:
                answer = json.loads(lines.readline())
    except (OSError, ValueError) as error:
        raise CallError(f"no answer from the executor ({error}); the audit says whether the call ran") from error
    if not answer["ok"]:
        raise CallError(answer["message"])
    return str(answer["message"])


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    Cluster.add_flags(parser)
    parser.add_argument("--executor", required=True, help="the executor's socket")
    parser.add_argument("--wait", default="5m", help="how long to wait for a person (default: %(default)s)")
    commands = parser.add_subparsers(required=True)
    for word, tool, target in [
        ("scale", SCALE, "to_replicas"),
        ("restart", RESTART, None),
        ("rollback", ROLLBACK, "to_revision"),
    ]:
        command = commands.add_parser(word)
        command.set_defaults(tool=tool)
        command.add_argument("namespace")
        command.add_argument("name")
        if target:
            command.add_argument(target, type=int)
    return parser.parse_args()


def main() -> None:
    flags = parse_flags()
    try:
        change = plan(Cluster.from_flags(flags), flags.tool, vars(flags))
        grant = gate.check(change.call, change.before, change.after, flags.wait)
        print(execute(flags.executor, change.call, grant))
    except CallError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
