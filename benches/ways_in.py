"""What the MCP proxy and the Claude Code hook cost. It needs Linux and h2load.

Usage: SAYSO_BIN=target/dist/sayso python3 benches/ways_in.py
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[1]
SAYSO = str(Path(os.environ.get("SAYSO_BIN", ROOT / "target/dist/sayso")).resolve())
POLICY = ROOT / "src/authoring/presets/coding.yaml"
SUBJECT, TOOL, ARGUMENTS = "you@example.com", "Read", {"file_path": "/srv/app/main.py"}
SECONDS_EACH, CALLS_A_ROUND = 7, 200
SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": [{"name": "Read"}]} if request["method"] == "tools/list" else {"content": []}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""

Samples = Callable[[], list[float]]


def micros(action: Callable[[], None]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e6


def interleaved(*measures: Samples) -> list[float]:
    """Each one's median, after a round to warm up. They take turns, so that noise falls on all alike."""
    rounds: list[list[list[float]]] = []
    end = time.monotonic() + SECONDS_EACH
    while time.monotonic() < end or len(rounds) < 2:
        rounds.append([measure() for measure in measures])
    return [median(sample for turn in turns for sample in turn) for turns in zip(*rounds[1:], strict=True)]


@contextmanager
def running(*argv: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.terminate()


def tool_calls(server: subprocess.Popen[bytes]) -> Samples:
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": TOOL, "arguments": ARGUMENTS}}
    line = json.dumps(request).encode() + b"\n"

    def call() -> None:
        assert server.stdin
        assert server.stdout
        os.write(server.stdin.fileno(), line)
        answer = server.stdout.readline()
        assert b'"content": []' in answer, answer

    return lambda: [micros(call) for _ in range(CALLS_A_ROUND)]


def bare_checks(folder: Path) -> Samples:
    """CheckTool on the same socket, one at a time."""
    fields = {1: TOOL, 2: json.dumps(ARGUMENTS), 3: SUBJECT, 5: "bare"}
    message = b"".join(bytes([number << 3 | 2, len(text)]) + text.encode() for number, text in fields.items())
    body, log = folder / "request", folder / "h2load.log"
    body.write_bytes(b"\0" + len(message).to_bytes(4, "big") + message)
    argv = [
        "h2load",
        f"-n{CALLS_A_ROUND}",
        f"--base-uri=unix:{folder}/sayso.sock",
        f"--data={body}",
        f"--log-file={log}",
    ]
    argv += ["-Hcontent-type: application/grpc", "-Hte: trailers", "http://localhost/sayso.v1.GateService/CheckTool"]

    def measure() -> list[float]:
        log.unlink(missing_ok=True)
        subprocess.run(argv, check=True, capture_output=True)
        return [float(line.split()[2]) for line in log.read_text().splitlines()]

    return measure


def whole_runs(argv: list[str], stdin: bytes, output: bytes) -> Samples:
    def once() -> None:
        assert subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, check=True).stdout == output

    return lambda: [micros(once)]


def measure_proxy(folder: Path) -> None:
    server = [sys.executable, "-c", SERVER]
    with running(*server) as direct, running(SAYSO, "mcp", "--subject", SUBJECT, "--", *server) as proxy:
        alone, proxied, check = interleaved(tool_calls(direct), tool_calls(proxy), bare_checks(folder))
        [peak_kib] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{proxy.pid}/status").read_text())
    # h2load cannot see a gRPC status.
    audited = subprocess.check_output([SAYSO, "--json", "audit", "tail", "--conversation=bare", "--last=1"])
    assert b"VERDICT_ALLOW" in audited, "the bare checks were not allowed"
    print(f"a tool call: {alone:.0f} µs alone, {proxied:.0f} µs through the proxy; one CheckTool: {check:.0f} µs")
    print(f"  the proxy adds {(proxied - alone) / check:.2f} times one CheckTool (target: under 2)")
    print(f"  its peak RSS is {int(peak_kib) / 1024:.1f} MiB (target: under 16)")


def measure_hook() -> None:
    command = {"command": "git diff HEAD -- src/main.py | head -50"}
    call = json.dumps({"session_id": "hook", "cwd": "/srv/app", "tool_name": "Bash", "tool_input": command}).encode()
    version, hook = interleaved(
        whole_runs([SAYSO, "--version"], b"", subprocess.check_output([SAYSO, "--version"])),
        whole_runs([SAYSO, "hook", "claude-code", "--subject", SUBJECT], call, b""),
    )
    print(f"a whole run: {version:.0f} µs for --version, {hook:.0f} µs for the hook")
    print(f"  the hook takes {hook / version:.2f} times as long (target: under 3)")


def main() -> None:
    for name in [name for name in os.environ if name.startswith("SAYSO_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        # The preset holds every call through the proxy, so that one rule is left out.
        policy = Path(folder) / "policy.yaml"
        policy.write_text(re.sub(r".*name: mcp-tools.*\n", "", POLICY.read_text()))
        serve = [SAYSO, "serve", f"--policy={policy}", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--log-level=warn"]
        os.environ["SAYSO_STATE_DIR"] = folder
        with running(*serve) as sidecar:
            while subprocess.run([SAYSO, "status"], capture_output=True).returncode != 0:
                assert sidecar.poll() is None, "the sidecar did not start"
                time.sleep(0.05)
            measure_proxy(Path(folder))
            measure_hook()


if __name__ == "__main__":
    main()
