"""A night's work for an operations agent, to be looked at."""

from console.browser import approve_button, button, expect, link, run_call, visit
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
  - name: similar-restarts
    tools: [restart_deployment]
    effect: remember
    remember: {{scope: '["restart in " + args.namespace]', for: 1h, calls: 50}}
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


def tour(pod, page):
    """Goes through the screens on which people answer, and yields the name of each while it is on show."""
    rollback, finish = stage(pod)
    finish()
    pod.let_stand(pod.ask("restart_deployment", {"name": "search", "namespace": "staging"}))
    page.goto(link(pod, admin=True, approval=rollback))
    expect(approve_button(page)).to_have_css("opacity", "1")
    yield "card"
    page.keyboard.type("xjx")
    expect(button(page, "Approve once")).to_have_css("opacity", "1")
    yield "offer"
    dialog = page.get_by_role("dialog")
    for name, key in [("stand", "w"), ("reject-all", "R"), ("review", "v"), ("change", "c")]:
        page.keyboard.press(key)
        expect(dialog.locator(".phrases, .call, textarea").first).to_be_visible()
        yield name
        if name == "change":
            page.get_by_label("name", exact=True).fill("basket")
            button(page, "Review the change").click()
            expect(dialog.locator("ins")).to_be_visible()
            yield "changed"
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)
    page.evaluate("location.hash = 'page=inbox'")
    expect(page.locator(".chosen")).to_be_visible()
    yield "list"
    for name, ready in [("History", ".reader .row"), ("Standing", ".scope")]:
        visit(page, name)
        expect(page.locator(ready).first).to_be_visible()
        yield name.lower()
