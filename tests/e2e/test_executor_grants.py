"""Bad grants change nothing in the cluster. Each test also shows the same call running with a good one."""

import hashlib
import json
import time

from calls import RESTART, SCALE
from support import jwt
from support.example import POLICY, approved_grant, edited_policy, scaling
from support.process import eventually
from support.sidecar import ALICE


def args_hash(args):
    return hashlib.sha256(json.dumps(args, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def test_a_forged_grant_changes_nothing(example, start_sidecar, shop):
    args = scaling(shop)
    genuine = example.grant(SCALE, args)
    head, claims, _ = genuine.split(".")
    from_another_sidecar = approved_grant(start_sidecar(POLICY, people=[ALICE]), SCALE, args)
    for forged in [
        from_another_sidecar,
        f"{head}.{claims}.{from_another_sidecar.split('.')[2]}",
        f"{jwt.encode(jwt.header(genuine) | {'alg': 'none'})}.{claims}.",
        "approved",
    ]:
        example.assert_refused(SCALE, args, forged, "GRANT_INVALID")
    example.assert_refused(SCALE, args, None, "no grant")
    example.assert_runs(SCALE, args, genuine)


def test_an_expired_grant_changes_nothing(example, shop):
    args = scaling(shop)
    lasting = example.grant(SCALE, args)
    example.sidecar.set_policy(edited_policy("grant_for: 60s", "grant_for: 1s"))
    brief = example.grant(SCALE, args)
    eventually("the grant to expire", lambda: time.time() > jwt.claims(brief)["exp"])
    example.assert_refused(SCALE, args, brief, "GRANT_EXPIRED")
    example.assert_runs(SCALE, args, lasting)


def test_a_replayed_grant_changes_nothing(example, cluster, shop):
    args = scaling(shop)
    grant = example.grant(SCALE, args)
    example.assert_runs(SCALE, args, grant)
    # Back as it was, so that nothing but the spent grant is in the way.
    cluster.kubectl("-n", "web", "scale", f"deployment/{shop}", "--replicas=2")
    example.assert_refused(SCALE, args, grant, "GRANT_USED")
    example.assert_runs(SCALE, args, example.grant(SCALE, args))


def test_a_grant_with_altered_claims_changes_nothing(example, shop):
    approved, wanted = scaling(shop, 3), scaling(shop, 9)
    grant = example.grant(SCALE, approved)
    assert jwt.with_claims(grant, args_hash=args_hash(approved)) == grant
    example.assert_refused(SCALE, wanted, jwt.with_claims(grant, args_hash=args_hash(wanted)), "GRANT_INVALID")
    example.assert_runs(SCALE, wanted, example.grant(SCALE, wanted))


def test_a_grant_for_another_call_changes_nothing(example, deploy, shop):
    grant = example.grant(SCALE, scaling(shop))
    for tool, args in [
        (SCALE, scaling(shop, 9)),
        (SCALE, scaling(deploy())),
        (RESTART, {"namespace": "web", "name": shop, "from_revision": 2}),
    ]:
        example.assert_refused(tool, args, grant, "GRANT_MISMATCH")
    example.assert_runs(SCALE, scaling(shop), grant)


def test_a_good_grant_changes_nothing_once_the_policy_is_tightened(example, shop):
    args = scaling(shop)
    grant = example.grant(SCALE, args)
    for tightened in [edited_policy("<= 10", "<= 4"), edited_policy('["web", "checkout"]', '["checkout"]')]:
        example.sidecar.set_policy(tightened)
        example.assert_refused(SCALE, args, grant, "RULE_DENIED")
    example.sidecar.set_policy(POLICY)
    example.assert_runs(SCALE, args, grant)


def test_a_good_grant_changes_nothing_during_a_freeze(example, shop):
    args = scaling(shop)
    grant = example.grant(SCALE, args)
    example.sidecar.admin("freeze", "--note=incident")
    example.assert_refused(SCALE, args, grant, "FROZEN")
    example.sidecar.admin("thaw", "--all")
    example.assert_runs(SCALE, args, grant)


def test_nothing_runs_while_the_sidecar_is_down(example, shop):
    up, down = scaling(shop), scaling(shop, 2, from_replicas=5)
    grants = [example.grant(SCALE, args) for args in (up, down)]
    example.assert_runs(SCALE, up, grants[0])
    example.sidecar.process.child.terminate()
    example.sidecar.process.wait()
    example.assert_refused(SCALE, down, grants[1], "`sayso redeem` failed")
