"""Calls the `sayso` command, which takes the sidecar and the credential from SAYSO_ADDRESS and SAYSO_TOKEN_FILE."""

import json
import os
import subprocess

from calls import Call, CallError, Json


def check(call: Call, before: str, after: str, wait: str) -> str:
    """Waits for a person's answer, and returns the grant."""
    flags = [f"--before={before}", f"--after={after}", f"--wait={wait}"]
    return str(sayso("check", flags, [call.tool, json.dumps(call.args)])["grant"])


def redeem(call: Call, grant: str) -> str:
    """Spends the grant on this call, and returns the id to report under."""
    # On stdin, since any local user can read a command line.
    answer = sayso("redeem", ["--grant-file=/dev/stdin"], [call.tool, json.dumps(call.args)], stdin=grant)
    return str(answer["decision_id"])


def report(decision_id: str, summary: str, *, succeeded: bool) -> None:
    sayso("report", ["--succeeded" if succeeded else "--failed", f"--summary={summary}"], [decision_id])


def sayso(command: str, flags: list[str], operands: list[str], stdin: str = "") -> Json:
    """Returns on exit status 0 alone, which for `check` and `redeem` means allow."""
    argv = [os.environ.get("SAYSO_BIN", "sayso"), command, "--json", *flags, "--", *operands]
    try:
        done = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    except OSError as error:
        raise CallError(f"cannot run sayso: {error}") from error
    try:
        answer: Json = json.loads(done.stdout)
    except ValueError as error:
        raise CallError(f"`sayso {command}` failed with status {done.returncode}") from error
    if done.returncode != 0:
        raise CallError(f"{answer.get('message')} ({answer.get('reason')})")
    return answer
