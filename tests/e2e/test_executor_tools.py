"""The example as people use it: agent.py proposes, a person answers, and executor.py runs the call."""

import json

import pytest

from calls import SCALE
from support.example import NEW_IMAGE, OLD_IMAGE, scaling
from support.sidecar import ALICE, BOB


def approve_and_finish(example, *words):
    """Runs the agent to its end, and returns the approval that Alice saw."""
    before = example.cluster.snapshot()
    with example.agent(*words) as agent:
        approval = example.pending(agent)
        assert example.cluster.snapshot() == before
        example.sidecar.approve(approval, example.sidecar.token(f"person.{ALICE}"))
        assert agent.wait() == 0, agent.output()
    return approval


@pytest.mark.parametrize("namespace", ["web", "checkout"])
def test_scale(example, cluster, deploy, namespace):
    name = deploy(namespace)
    approval = approve_and_finish(example, "scale", namespace, name, 5)
    assert approval["preview"] == {"before": "replicas: 2", "after": "replicas: 5"}
    assert json.loads(approval["args_json"]) == scaling(name, namespace=namespace)
    assert cluster.settled(namespace, name)["spec"]["replicas"] == 5


def test_restart(example, cluster, shop):
    before = cluster.settled("web", shop)
    approval = approve_and_finish(example, "restart", "web", shop)
    after = cluster.settled("web", shop)
    assert approval["preview"]["after"] == f"revision: 3\nimage: {NEW_IMAGE}"
    assert after["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "3"
    assert after["spec"]["template"]["spec"] == before["spec"]["template"]["spec"]


def test_rollback_restores_the_whole_template(example, cluster, deploy):
    name = deploy()
    first = cluster.settled("web", name)["spec"]["template"]
    for edit in [["image", f"deployment/{name}", f"*={NEW_IMAGE}"], ["env", f"deployment/{name}", "MODE=new"]]:
        cluster.kubectl("-n", "web", "set", *edit)
        cluster.settled("web", name)
    approval = approve_and_finish(example, "rollback", "web", name, 1)
    assert approval["preview"] == {
        "before": f"revision: 3\nimage: {NEW_IMAGE}",
        "after": f"revision: 1\nimage: {OLD_IMAGE}",
    }
    assert cluster.settled("web", name)["spec"]["template"] == first


def test_the_audit_says_who_proposed_approved_and_ran_it(example, shop):
    approval = approve_and_finish(example, "scale", "web", shop, 5)
    kinds = ["approval_requested", "approval_given", "grant_redeemed", "result_reported"]
    [asked], [given], [redeemed], [result] = map(example.sidecar.events, kinds)
    assert {event["approval_id"] for event in (asked, given, redeemed, result)} == {approval["id"]}
    assert (asked["requester"], given["actor"], redeemed["actor"]) == (ALICE, ALICE, "executor")
    assert json.loads(redeemed["args_json"]) == scaling(shop)
    assert result["succeeded"]
    assert f"web/{shop}" in result["message"]


def test_a_rejected_call_changes_nothing(example, shop):
    with example.changing_nothing(), example.agent("scale", "web", shop, 5) as agent:
        alice = example.sidecar.token(f"person.{ALICE}")
        example.sidecar.run(alice, "reject", example.pending(agent)["id"], "--message=not today", check=True)
        assert agent.wait() == 1
    assert "not today" in agent.output()
    approve_and_finish(example, "scale", "web", shop, 4)


def test_only_an_admin_rolls_back(example, shop):
    with example.changing_nothing(), example.agent("rollback", "web", shop, 1, subject=BOB) as agent:
        assert agent.wait() == 1
    assert "ROLE_TOO_LOW" in agent.output()
    approve_and_finish(example, "rollback", "web", shop, 1)


@pytest.mark.parametrize("revision", [2, 7])
def test_a_rollback_needs_an_earlier_revision(example, shop, revision):
    with example.agent("rollback", "web", shop, revision) as agent:
        assert agent.wait() == 1
    assert f"no earlier revision {revision}" in agent.output()


def test_a_paused_deployment_is_not_restarted(example, cluster, shop):
    cluster.kubectl("-n", "web", "rollout", "pause", f"deployment/{shop}")
    with example.agent("restart", "web", shop) as agent:
        assert agent.wait() == 1
    assert "paused" in agent.output()


def test_a_call_that_fails_is_reported_as_failed(example):
    args = scaling("absent")
    example.assert_refused(SCALE, args, example.grant(SCALE, args), "404")
    [result] = example.sidecar.events("result_reported")
    assert not result.get("succeeded")
    assert "not found" in result["message"]
