"""The official clients, through the proxy, against the reference servers and one on the Python SDK."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from mcp_proxy.clients import NODE_FOLDER, python, typescript
from mcp_proxy.sdk_server import KEY
from support.process import Process, environment, eventually, free_ports, program, run

HERE = Path(__file__).parent
OLD, NEW = "2025-11-25", "2026-07-28"
NOTES = [sys.executable, "-I", str(HERE / "sdk_server.py")]
NOTES_STEPS = [["call", "greet", {"name": " Zoë"}], ["tools"], ["read", "note://first"]]
EVERYTHING_STEPS = [
    ["call", "echo", {"message": "é\r\n\u2028"}],
    ["call", "get-sum", {"a": 0.1, "b": 2}],
    ["call", "get-tiny-image", {}],
    ["call", "get-structured-content", {"location": "Chicago"}],
    ["call", "trigger-long-running-operation", {"duration": 0.02, "steps": 2}],
    ["call", "trigger-elicitation-request", {}],
    ["tools"],
    ["prompts"],
    ["read", "demo://resource/static/document/features.md"],
]
each_client = pytest.mark.parametrize("client", [python, typescript])


def reference(name, *words):
    script = NODE_FOLDER / f"node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    assert script.is_file(), f"{script} is missing: `scripts/test python` installs what these tests need"
    return [program("node"), str(script), *map(str, words)]


@contextmanager
def serving(argv, folder):
    [port] = free_ports(1)
    with Process([*argv, port], environment(folder), folder / "server.log", cwd=NODE_FOLDER) as process:
        process.until("it listened", lambda: "running on" in process.output())
        yield f"http://127.0.0.1:{port}/mcp"


@pytest.fixture(scope="module")
def notes_url(tmp_path_factory):
    with serving(NOTES, tmp_path_factory.mktemp("notes")) as url:
        yield url


@pytest.fixture(scope="module")
def everything_url(tmp_path_factory):
    with serving([program("node"), HERE / "everything_http.mjs"], tmp_path_factory.mktemp("everything")) as url:
        yield url


def behind_proxy(gate, server):
    return gate.proxy("--wait=10m", *(["--url", server] if isinstance(server, str) else ["--", *server]))


def seen_alike(client, gate, server, mode, steps):
    """What the client sees, which must be the same with the proxy and without."""
    with ThreadPoolExecutor() as pool:
        targets = [server, behind_proxy(gate, server)]
        direct, proxied = pool.map(lambda target: client(target, gate.environment(), mode, steps), targets)
    assert proxied == direct
    assert [event["tool"] for event in gate.events("checked")] == [step[1] for step in steps if step[0] == "call"]
    return proxied


def write_once_approved(client, gate, server, mode, call, file):
    before = file.read_text()
    with ThreadPoolExecutor() as pool:
        session = pool.submit(client, behind_proxy(gate, server), gate.environment(), mode, [["call", *call]])
        eventually("the call was held", lambda: session.done() or gate.events("approval_requested"))
        assert not session.done(), session.result()
        while_held = file.read_text()
        gate.approve()
    assert while_held == before
    assert not session.result()["results"][0].get("isError")
    assert [event["succeeded"] for event in gate.until("result_reported")] == [True]


@each_client
def test_server_filesystem_looks_the_same(client, gate, tmp_path):
    (tmp_path / "a.txt").write_text("first")
    steps = [
        ["call", "read_text_file", {"path": f"{tmp_path}/a.txt"}],
        ["call", "read_text_file", {"path": f"{tmp_path}/absent.txt"}],
        ["call", "list_directory", {"path": str(tmp_path)}],
        ["tools"],
    ]
    found, absent, *_ = seen_alike(client, gate, reference("filesystem", tmp_path), "legacy", steps)["results"]
    assert (found["content"][0]["text"], absent["isError"]) == ("first", True)


@each_client
def test_a_held_edit_of_server_filesystem_happens_once_approved(client, gate, tmp_path):
    (file := tmp_path / "a.txt").write_text("first")
    call = ["edit_file", {"path": str(file), "edits": [{"oldText": "first", "newText": "first, more"}]}]
    write_once_approved(client, gate, reference("filesystem", tmp_path), "legacy", call, file)
    assert file.read_text() == "first, more"


@each_client
@pytest.mark.parametrize("is_remote", [False, True], ids=["stdio", "url"])
def test_server_everything_looks_the_same(client, gate, everything_url, is_remote):
    """Over HTTP the client tries the newer revision first, which this server does not speak."""
    server, mode = (everything_url, "auto") if is_remote else (reference("everything"), "legacy")
    seen = seen_alike(client, gate, server, mode, EVERYTHING_STEPS)
    assert seen["revision"] == OLD
    assert [result for result in seen["results"] if result.get("isError")] == []


@pytest.mark.parametrize(
    ("client", "is_remote", "revision"),
    [(python, False, NEW), (typescript, False, NEW), (python, True, NEW), (typescript, True, NEW), (python, True, OLD)],
)
def test_a_server_of_both_revisions_looks_the_same(client, gate, notes_url, is_remote, revision):
    mode = "auto" if revision == NEW else "legacy"
    seen = seen_alike(client, gate, notes_url if is_remote else NOTES, mode, NOTES_STEPS)
    assert (seen["revision"], seen["results"][0]["content"][0]["text"]) == (revision, "hello  Zoë")


@each_client
def test_a_held_write_at_a_url_happens_once_approved_in_the_newer_revision(client, gate, notes_url, tmp_path):
    (file := tmp_path / "a.txt").write_text("first")
    write_once_approved(client, gate, notes_url, "auto", ["append", {"path": str(file), "content": ", more"}], file)
    assert file.read_text() == "first, more"


def test_a_header_file_signs_in_to_the_server(gate, notes_url, tmp_path):
    argv = gate.proxy("--list-tools", "--url", notes_url.replace("/mcp", "/locked"))
    assert "401 Unauthorized; see --header-file" in run(argv, gate.environment(), check=False).stderr
    (tmp_path / "headers").write_text(f"Authorization: {KEY}\n")
    manifest = json.loads(run([*argv, "--header-file", tmp_path / "headers"], gate.environment()).stdout)
    assert {tool["name"]: tool["level"] for tool in manifest["tools"]} == {"append": "destructive", "greet": "read"}
