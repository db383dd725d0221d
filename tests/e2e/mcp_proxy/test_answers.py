"""What the hook and the proxy make of a changed call, and of a standing approval."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hooks.hook import YOU, Hook, output_of
from mcp_proxy.gate import Gate
from mcp_proxy.wire import RAN, is_held, refusal

POLICY = f"""
version: 1
roles: {{admin: [{YOU}]}}
tools:
  Bash: {{level: confirm}}
rules:
  - {{name: again, tools: [Bash], effect: remember, remember: {{scope: '[args.command]', for: 1h}}}}
"""
LONG = 'echo "é"  ' + "x" * 20_000


@pytest.fixture
def hook(start_sidecar, tmp_path_factory):
    return Hook(Gate(start_sidecar(POLICY, [YOU]), YOU), tmp_path_factory.mktemp("home").resolve())


def arguments_in(message):
    return json.loads(message.splitlines()[-1])


def test_the_hook_allows_what_stands_until_it_is_revoked(hook):
    assert hook.decide("Bash", {"command": "make"}) == "held"
    hook.gate.answer("approve", "--yes", "--for=5m")
    assert [hook.decide("Bash", {"command": "make"}) for _ in range(3)] == ["allow"] * 3
    hook.gate.answer("standing", "revoke")
    assert hook.decide("Bash", {"command": "make"}) == "held"


def test_the_hook_tells_the_model_of_a_change_whole_and_allows_its_repeat_once(hook):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(hook.run, hook.input("Bash", {"command": "make"}), "--wait=100s")
        hook.gate.answer("approve", "--yes", f"--set=command={LONG}")
    output = output_of(waiting.result())
    assert output["permissionDecision"] == "deny"
    assert "updatedInput" not in output
    changed = arguments_in(output["permissionDecisionReason"])
    assert changed == {"command": LONG}
    assert [hook.decide("Bash", changed), hook.decide("Bash", changed)] == ["allow", "held"]


@pytest.mark.parametrize("wait", ["10m", "0s"])
def test_the_proxy_tells_the_model_of_a_change_whole_and_runs_only_its_repeat(start_proxy, gate, wait):
    proxy = start_proxy(f"--wait={wait}")
    held = proxy.begin("erase", {"path": "a"})
    if wait == "0s":
        assert is_held(proxy.answer(held)["result"])
    gate.answer("approve", "--yes", f"--set=path={LONG}")
    if wait == "0s":
        held = proxy.begin("erase", {"path": "a"})
    changed = arguments_in(refusal(proxy.answer(held)["result"]))
    assert changed == {"path": LONG}
    assert proxy.ran() == []
    assert proxy.call("erase", changed) == RAN
    assert proxy.ran() == ["erase"]
