"""The server's process: what it inherits, and when it ends."""

import shlex
import signal
import socket
from pathlib import Path

import pytest

from mcp_proxy.wire import RECORDER, is_held
from support.process import PATIENCE_SECONDS, eventually, free_ports, run

COMMAND = shlex.join(map(str, RECORDER))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_server_gets_its_own_variables_and_none_of_saysos(start_proxy, gate):
    inherited = start_proxy(SERVER_KEY="its own").ask("test/process")["environment"]
    assert inherited["SERVER_KEY"] == "its own"
    assert "SAYSO_TOKEN_FILE" in gate.environment()
    assert [name for name in inherited if name.startswith("SAYSO")] == []


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL], ids=["end of input", "SIGTERM", "SIGKILL"])
def test_a_server_that_outlives_its_input_ends_with_the_proxy(start_proxy, ending):
    """It is a level down, where a launcher such as npx leaves it."""
    server = f"echo $$ >pid; {COMMAND}; exec sleep {2 * PATIENCE_SECONDS}"
    proxy = start_proxy(server=["sh", "-c", f"sh -c {shlex.quote(server)}; true"])
    pids = [proxy.ask("test/process")["pid"], (proxy.folder / "pid").read_text().strip()]
    assert all(map(is_running, pids))
    if ending:
        proxy.child.send_signal(ending)
    else:
        proxy.child.stdin.close()
    assert proxy.child.wait(PATIENCE_SECONDS) == (-9 if ending == signal.SIGKILL else 0)
    eventually("the server ended", lambda: not any(map(is_running, pids)))


def test_a_client_that_leaves_does_not_leave_a_call_waiting(start_proxy, gate):
    proxy = start_proxy("--wait=10m")
    held = proxy.begin("erase")
    gate.until("approval_requested")
    assert proxy.leave() == 0
    assert is_held(proxy.answer(held)["result"])


def test_a_server_that_dies_fails_its_calls_and_the_proxy(start_proxy, gate):
    proxy = start_proxy()
    running = proxy.begin("erase", {"result": "never"})
    gate.approve()
    eventually("the server had the call", proxy.ran)
    proxy.send("test/exit", id=1)

    assert "the server ended" in proxy.answer(running)["error"]["message"]
    assert proxy.child.wait(PATIENCE_SECONDS) == 2
    assert gate.events("result_reported")[0]["succeeded"] is False


def test_a_missing_server_is_named(gate, tmp_path):
    done = run(gate.proxy("--list-tools", "--", tmp_path / "absent"), gate.environment(), check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"cannot start {tmp_path}/absent" in done.stderr


def test_a_url_that_does_not_answer_is_an_error_that_keeps_its_key_to_itself(start_proxy):
    proxy = start_proxy(f"--url=http://127.0.0.1:{free_ports(1)[0]}/mcp/hunter2", server=None)
    proxy.send("ping", id=1)
    assert proxy.answer(1)["error"]["code"] == -32603
    assert "hunter2" not in proxy.lines[0] + proxy.stderr()


def test_a_url_that_never_answers_does_not_keep_the_proxy_alive(start_proxy):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE_SECONDS)
        proxy = start_proxy(f"--url=http://127.0.0.1:{silent.getsockname()[1]}/mcp", server=None)
        proxy.send("initialize", id=1, params={})
        with silent.accept()[0]:
            proxy.child.terminate()
            assert proxy.child.wait(PATIENCE_SECONDS) == 0
