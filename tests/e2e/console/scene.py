"""A night's work for an operations agent, to be looked at."""

from console.browser import run_call
from support.rpc import pb
from support.sidecar import ALICE, BOB

POLICY = f"""version: 1
roles:
  admin: [{ALICE}, {BOB}]
tools:
  get_pods: {{level: read}}
  restart_deployment: {{level: confirm, reason: restarts every pod of the deployment}}
  scale_deployment: {{level: confirm, reason: changes the replica count}}
  rollback_deployment: {{level: confirm, reason: replaces the running version with an earlier one}}
  delete_volume: {{level: destructive, reason: deletes the volume and all its data}}
approvals:
  pending_for: 5m
rules:
  - {{name: two-people, tools: [rollback_deployment, delete_volume], effect: require_approval, quorum: {{others: 1}}}}
  - {{name: not-billing, when: args.namespace == "billing", effect: deny, message: billing is off limits}}
"""
SPEC = """containers:
  - name: checkout
    image: registry.example.com/checkout:{}
    env:
      - {{name: POOL_SIZE, value: "{}"}}
"""


def stage(pod):
    """Returns the id of a rollback that Bob has approved and Alice has not, and a call to finish the scene with."""
    for namespace in ["web", "checkout", "billing"]:
        pod.check("get_pods", {"namespace": namespace})
    scale = {"name": "shop", "namespace": "web", "replicas": 6}
    scaling = pod.ask("scale_deployment", scale)
    rollback = pod.ask(
        "rollback_deployment",
        {"name": "checkout", "namespace": "checkout", "revision": 41},
        conversation="incident-checkout-errors",
        preview={"before": SPEC.format("2.8.0", 5), "after": SPEC.format("2.7.4", 50)},
        context={
            "agent_path": ["on-call", "kubernetes"],
            "justification": "Errors rose from 0.2% to 14% two minutes after 2.8.0 went out with a smaller pool.",
        },
    )
    assert pod.vote(rollback, BOB).outcome == pb.OUTCOME_RECORDED
    pod.ask("restart_deployment", {"name": "cart", "namespace": "web"})
    pod.ask("delete_volume", {"name": "cache-0", "namespace": "web"}, subject=BOB)

    def finish():
        pod.vote(scaling)
        run_call(pod, scaling, "scale_deployment", scale, summary="6 of 6 replicas are ready")

    return rollback, finish
