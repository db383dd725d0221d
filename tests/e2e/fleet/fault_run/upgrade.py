"""Replaces the first release's sidecars under load, with approvals and grants in hand from before."""

import time

from fleet.moves import at_once
from support.rpc import pb
from support.sidecar import ALICE, BOB

# Of each kind: left for afterwards, and spent already.
EACH = 8


def approved(workload, client, call):
    """A `drop` still lacks its second vote."""
    approval_id = workload.check(client, call, conversation="upgrade").approval.id
    vote(workload, client, approval_id, ALICE)
    return approval_id


def vote(workload, client, approval_id, person):
    began = time.monotonic()
    workload.note_outcome("approve", began, client.vote(approval_id, person), approval_id=approval_id, person=person)


def upgrade(world, workload, rng):
    """Returns the ids of the approvals, and of the grants' decisions, that were left for the new sidecars to spend."""

    def any_client():
        return rng.choice(world.pods).client

    def spend(client, call, approval_id):
        return workload.check(client, call, approval_id, conversation="upgrade")

    approvals, grants, left = [], [], set()
    for number in range(4 * EACH):
        call = "drop" if number < EACH else "scale", f'{{"upgrade":{number}}}'
        approval_id = approved(workload, any_client(), call)
        approvals.append((call, approval_id))
        if number < 2 * EACH:
            left.add(approval_id)
            continue
        allowed = spend(any_client(), call, approval_id)
        grants.append((call, allowed.grant))
        if number < 3 * EACH:
            left.add(allowed.decision_id)
        else:
            workload.redeem(any_client(), call, allowed.grant)

    for done, pod in enumerate(world.pods, start=1):
        world.upgrade(pod, rng)
        for old in world.pods[done:]:
            refusal = workload.check(old.client, ("restart", "{}"))
            assert refusal.reason == pb.REASON_STORE_UNAVAILABLE, f"an old sidecar answered {refusal}"
        workload.await_redemption()

    for _, approval_id in approvals[:EACH]:
        vote(workload, any_client(), approval_id, BOB)
    for call, approval_id in approvals:
        at_once(lambda attempt: spend(*attempt), [(any_client(), call, approval_id) for _ in range(2)])
    for call, grant in grants:
        at_once(lambda attempt: workload.redeem(*attempt), [(any_client(), call, grant) for _ in range(2)])
    return frozenset(left)
