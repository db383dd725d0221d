"""The first release's command line, as a client of today's sidecar."""

import json

import pytest

from support.pod import REMEMBER, Pod, policy
from support.process import environment, run
from support.rpc import pb
from support.sidecar import ALICE, BOB

ARGS = '{"namespace":"web"}'


@pytest.fixture
def pod(tmp_path):
    with Pod(tmp_path, "", policy_text=policy(REMEMBER)) as made:
        yield made.start()


@pytest.fixture
def old(old_binary, pod):
    """Runs a command with one of the tokens, checks its status, and returns what it printed."""

    def command(token, *words, status=0):
        variables = {"SAYSO_ADDRESS": pod.addresses["grpc"], "SAYSO_TOKEN_FILE": pod.folder / f"tokens/{token}.token"}
        done = run([old_binary, *words], environment(pod.folder, SAYSO_SUBJECT=ALICE, **variables), check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) if words[0] == "--json" else done.stdout

    return command


def test_a_call_is_held_approved_run_redeemed_reported_and_audited(old, pod):
    held = old("agent", "--json", "check", "drop", ARGS, status=3)["approval"]
    assert held["code"] in old("approver", "approvals", "list")
    assert ARGS in old("approver", "approvals", "show", held["code"])
    old("approver", "approve", "--yes", held["code"])
    old("agent", "check", "drop", ARGS, status=3)
    old("approver", "approve", "--yes", f"--subject={BOB}", held["id"])
    allowed = old("agent", "--json", "check", "drop", ARGS)
    old("agent", "check", "drop", ARGS, f"--approval-id={held['id']}", status=1)

    (grant := pod.folder / "grant").write_text(allowed["grant"])
    for status in [0, 1]:
        old("executor", "redeem", "drop", ARGS, f"--grant-file={grant}", status=status)
    old("executor", "report", allowed["decision_id"], "--succeeded")
    assert pod.get(held["id"]).result.succeeded

    assert held["id"] in old("approver", "--json", "approvals", "list", "--all")["approvals"][0]["id"]
    assert BOB in old("admin", "audit", "show", held["id"])
    assert "drop" in old("admin", "audit", "report")
    assert "grant_redeemed" in old("admin", "audit", "tail", "--all", "--csv")


def test_a_rejection_reaches_the_agent(old):
    held = old("agent", "--json", "check", "scale", ARGS, status=3)["approval"]
    old("approver", "reject", held["code"], "--message=not today")
    assert "not today" in old("agent", "check", "scale", ARGS, status=1)


def test_a_freeze_stops_calls_until_it_is_thawed(old, pod):
    old("admin", "freeze", "--note=incident")
    [freeze_id] = pod.freezes()
    assert freeze_id in old("admin", "freezes")
    assert "frozen" in old("agent", "check", "restart", status=1)
    old("admin", "thaw", freeze_id)
    old("agent", "check", "restart")


def test_status_explain_and_replay(old, pod):
    assert pod.status().policy_version in old("admin", "status")
    assert "alone" in old("admin", "check", "restart", "--explain", status=4)
    old("agent", "check", "restart")
    (stricter := pod.folder / "new.yaml").write_text(policy({"name": "never", "effect": "deny"}))
    assert "restart" in old("admin", "policy", "replay", stricter)


def test_it_obeys_answers_and_lists_events_that_it_has_no_name_for(old, pod):
    held = old("agent", "--json", "check", "scale", ARGS, status=3)["approval"]
    assert pod.let_stand(held["id"]).outcome == pb.OUTCOME_RECORDED
    old("agent", "check", "scale", '{"namespace":"web","n":1}')

    held = old("agent", "--json", "check", "edit", '{"size":9}', status=3)["approval"]
    assert pod.change(held["id"], {"size": 3}).outcome == pb.OUTCOME_RECORDED
    old("agent", "check", "edit", '{"size":9}', status=1)
    old("agent", "check", "edit", '{"size":3}')

    events = pod.audit()
    assert len(old("admin", "audit", "tail", "--all").splitlines()) >= len(events) > 10
