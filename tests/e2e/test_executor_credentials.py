"""What the example's policy and each of its credentials can reach."""

import json

import pytest

from calls import SCALE
from support.example import edited_policy, scaling
from support.process import eventually
from support.sidecar import ALICE, BOB

PATCH = ["patch", "--type=merge", '--patch={"spec": {"replicas": 7}}']


def assert_forbidden(cluster, user, *words):
    before = cluster.snapshot()
    done = cluster.kubectl(*words, user=user, check=False)
    assert done.returncode != 0
    assert "forbidden" in done.stderr.lower()
    assert cluster.snapshot() == before


def test_the_policy_bounds_namespaces_and_replicas(example):
    def rule(args):
        answer = example.sidecar.check(SCALE, args, "--subject", ALICE)
        return answer["verdict"], answer.get("rule")

    assert rule(scaling("shop", namespace="billing")) == ("VERDICT_DENY", "namespaces")
    for replicas in [0, 11]:
        assert rule(scaling("shop", replicas)) == ("VERDICT_DENY", "replicas")
    for replicas in [1, 10]:
        assert rule(scaling("shop", replicas)) == ("VERDICT_APPROVAL_REQUIRED", None)


@pytest.mark.parametrize(
    ("write", "permitted"), [(PATCH, "executor"), (["scale", "--replicas=7"], "admin"), (["delete"], "admin")]
)
def test_the_agents_cluster_credential_cannot_write(cluster, deploy, write, permitted):
    target = ["-n", "web", f"deployment/{deploy()}"]
    cluster.kubectl("get", *target, user="agent")
    assert_forbidden(cluster, "agent", *write, *target)
    before = cluster.snapshot()
    cluster.kubectl(*write, *target, user=permitted)
    assert cluster.snapshot() != before


def test_the_executors_cluster_credential_cannot_leave_its_namespaces(example, cluster, deploy):
    name = deploy("billing")
    args = scaling(name, namespace="billing")
    assert_forbidden(cluster, "executor", *PATCH, "-n", "billing", f"deployment/{name}")
    # Even with a policy that lets the call through.
    example.sidecar.set_policy(edited_policy('["web", "checkout"]', '["billing"]'))
    example.assert_refused(SCALE, args, example.grant(SCALE, args), "403")

    binding = ["-n", "billing", "rolebinding", "control"]
    cluster.kubectl("create", *binding, "--clusterrole=sayso-executor", "--serviceaccount=sayso:executor")
    try:
        can_patch = ["auth", "can-i", "patch", "deployments", "-n", "billing"]
        eventually("the binding", lambda: cluster.kubectl(*can_patch, user="executor", check=False).returncode == 0)
        example.assert_runs(SCALE, args, example.grant(SCALE, args))
    finally:
        cluster.kubectl("delete", *binding)


def test_the_executors_cluster_credential_does_nothing_else_in_them(cluster, deploy):
    for words in [["get", "secrets"], ["delete", f"deployment/{deploy()}"]]:
        assert_forbidden(cluster, "executor", "-n", "web", *words)
        cluster.kubectl("-n", "web", *words)


def test_only_the_persons_own_token_approves(example):
    sidecar, args = example.sidecar, scaling("shop")
    approval = sidecar.check(SCALE, args, "--subject", ALICE)["approval"]
    approve = ["approve", "--yes", approval["id"], "--subject", ALICE]
    for name in ["agent", "executor", f"person.{BOB}"]:
        assert sidecar.run(sidecar.token(name), *approve).returncode != 0
        assert sidecar.check(SCALE, args, "--subject", ALICE)["verdict"] == "VERDICT_APPROVAL_REQUIRED"
    sidecar.run(sidecar.token(f"person.{ALICE}"), *approve, check=True)
    assert sidecar.check(SCALE, args, "--subject", ALICE)["verdict"] == "VERDICT_ALLOW"


def test_only_the_executors_token_redeems(example, tmp_path):
    sidecar, args = example.sidecar, scaling("shop")
    (tmp_path / "grant").write_text(example.grant(SCALE, args))
    redeem = ["redeem", "--grant-file", tmp_path / "grant", SCALE, json.dumps(args)]
    for name in ["agent", f"person.{ALICE}"]:
        assert sidecar.run(sidecar.token(name), *redeem).returncode != 0
    assert sidecar.run(sidecar.token("executor"), *redeem).returncode == 0
