"""Which server a call is for, and whom it is for."""

import hmac
import secrets
import time

import pytest

from mcp_proxy.gate import Gate
from mcp_proxy.test_http import agree, scripted
from mcp_proxy.wire import RAN, RECORDER, Wire, is_held, refusal
from support import jwt
from support.process import run
from support.sidecar import ALICE, SAYSO

POLICY = f"""
version: 1
roles: {{admin: [{ALICE}]}}
tools: {{look: {{level: read}}}}
rules:
  - {{name: again, tools: [change], effect: remember, remember: {{scope: '[tool]', for: 1h}}}}
  - {{name: not-there, tools: [look], when: 'labels.mcp_server == "prod"', effect: deny, message: not in production}}
"""
CLASH = "two MCP servers"


@pytest.fixture
def own_gate(start_sidecar):
    return Gate(start_sidecar(POLICY, [ALICE]))


@pytest.fixture
def start(start_proxy, own_gate):
    """Starts a proxy whose server has one more argument."""
    return lambda word, *flags: start_proxy("--wait=0s", *flags, gate=own_gate, server=[*RECORDER, word])


@pytest.mark.parametrize(
    ("one", "other"), [("a", "b"), ("--api-key=hunter2", "--api-key=hunter3"), ("--root=.", "--root=.")]
)
def test_an_approval_is_spent_only_on_its_own_server(start, own_gate, one, other):
    """Each proxy starts in a folder of its own, so `.` is not the same for both."""
    first, second = start(one), start(other)
    assert is_held(first.call("erase"))
    own_gate.approve()
    assert is_held(second.call("erase"))
    assert first.call("erase") == RAN
    assert "hunter" not in f"{own_gate.events('checked')} {own_gate.sidecar.process.output()} {second.stderr()}"


def test_a_standing_approval_covers_only_its_own_server(start, own_gate):
    assert is_held(start("a").call("change"))
    own_gate.answer("approve", "--yes", "--for=5m")
    assert is_held(start("b").call("change", {"path": "later"}))
    assert start("a").call("change", {"path": "later"}) == RAN


def test_a_url_and_an_account_make_a_server_and_only_the_host_is_shown(start_proxy, own_gate, tmp_path):
    (tmp_path / "headers").write_text("Authorization: hunter4")
    with scripted(agree) as (origin, _):
        for flags in [["/hunter2"], ["/hunter2"], ["/?key=hunter3"], ["/hunter2", f"--header-file={tmp_path}/headers"]]:
            start_proxy(f"--url={origin}{flags[0]}", *flags[1:], gate=own_gate, server=None).call("look")
    labels = [event["labels"] for event in own_gate.events("checked")]
    assert {each["mcp_server"] for each in labels} == {origin.removeprefix("http://")}
    assert labels[0] == labels[1]
    assert len({each["mcp_server_id"] for each in labels}) == 3
    assert "hunter" not in str(labels)


def test_a_rule_can_name_the_server(start):
    assert start("a", "--label=mcp_server=staging").call("look") == RAN
    assert "not in production" in refusal(start("b", "--label=mcp_server=prod").call("look"))


def test_two_servers_with_one_name_are_warned_of_unless_a_prefix_parts_them(start, own_gate):
    for quiet in start("a"), start("a"), start("b", "--prefix=b/"):
        assert quiet.call("last_look") == RAN
        assert CLASH not in quiet.stderr()
    other = start("b")
    assert other.call("last_look") == RAN
    for log in other.stderr(), own_gate.sidecar.process.output():
        assert CLASH in log
        assert "`last_look`" in log


def test_the_users_labels_are_attached_beside_the_servers(start_proxy, gate):
    assert start_proxy("--label=env=prod", "--label=note=a=b").call("look") == RAN
    labels = gate.events("checked")[0]["labels"]
    assert len(labels.pop("mcp_server_id")) == 16
    assert labels == {"env": "prod", "note": "a=b", "mcp_server": "python"}


def test_a_repeated_label_is_refused_and_so_is_the_servers_id(gate):
    def complaint(argv):
        done = run(argv, gate.environment(), check=False)
        assert done.returncode != 0
        return done.stderr

    twice = ["--label=env=prod", "--label=env=test"]
    assert '"env" is given twice' in complaint(gate.proxy(*twice, "--", "true"))
    assert '"env" is given twice' in complaint([SAYSO, "check", "look", *twice])
    assert "itself" in complaint(gate.proxy("--label=mcp_server_id=1", "--", "true"))


def test_a_requesters_token_is_read_for_each_check_and_goes_only_to_the_sidecar(start_sidecar, tmp_path):
    (tmp_path / "secret").write_text(secret := secrets.token_hex(32))
    issuer = f"{{issuer: idp, hmac_secret_file: {tmp_path}/secret, requester_audience: agent}}"
    gate = Gate(start_sidecar(f"{POLICY}identity: {{require_verified: true, issuers: [{issuer}]}}", [ALICE]))
    file = tmp_path / "requester.jwt"
    signatures = []

    def sign_in(seconds):
        claims = {"iss": "idp", "aud": "agent", "sub": ALICE, "exp": int(time.time()) + seconds}
        body = f"{jwt.encode({'alg': 'HS256'})}.{jwt.encode(claims)}"
        signatures.append(jwt.base64url(hmac.digest(secret.encode(), body.encode(), "sha256")))
        file.write_text(f"{body}.{signatures[-1]}\n")

    argv = [SAYSO, "mcp", "--log-level=debug", f"--conversation={gate.conversation}", "--", *RECORDER]
    with Wire(argv, gate.environment(SAYSO_REQUESTER_TOKEN_FILE=file), tmp_path) as proxy:
        assert "cannot read --requester-token-file" in refusal(proxy.call("look"))
        sign_in(-3600)
        assert "expired" in refusal(proxy.call("look"))
        sign_in(600)
        assert proxy.call("look") == RAN
        held = proxy.begin("erase")
        gate.until("approval_requested")
        file.write_text(f"two words {signatures[-1]}")
        gate.approve()
        assert "one token and nothing else" in refusal(proxy.answer(held)["result"])
        sign_in(700)
        assert proxy.call("erase") == RAN

        assert str(file) not in str(proxy.ask("test/process"))
        seen = f"{proxy.received()} {proxy.lines} {proxy.stderr()} {gate.events('checked')}"
    assert not any(signature in seen for signature in signatures)
    last = gate.events("checked")[-1]
    assert (last["requester"], last["requester_verified"]) == (ALICE, True)
