"""The report and the freezes of two agents that share a database."""

from console.browser import expect, link, visit
from support.pod import Pod, policy
from support.postgres import Cluster
from support.sidecar import ALICE, BOB


def test_each_agent_has_its_own_report_and_a_freeze_says_what_cannot_be_known(tmp_path_factory, page):
    billing_policy = policy(tools={"refund": {"level": "confirm"}}, rules=[], roles={"admin": [ALICE]})
    with Cluster() as cluster:
        url = cluster.create().new_database().url()
        with (
            Pod(tmp_path_factory.mktemp("pod"), url, "--agent=ops") as ops,
            Pod(tmp_path_factory.mktemp("pod"), url, "--agent=billing", policy_text=billing_policy) as billing,
        ):
            ops.set_token(f"person.{BOB}").start()
            billing.start().ask("refund")
            ops.ask("scale")
            check_report(ops, page)
            check_freezes(ops, page)


def check_report(ops, page):
    page.goto(f"{link(ops, None)}&page=report")
    tools = page.get_by_role("group", name="Answers by tool").locator("td:first-child")
    expect(tools).to_have_text(["scale"])
    expect(page.locator(".series strong")).to_have_text(["0", "1", "0"])
    expect(page.locator(".note")).to_have_count(0)
    page.get_by_label("Agent").select_option("billing")
    expect(tools).to_have_text(["refund"])
    expect(page.locator(".note")).to_contain_text("1 held call that could not be replayed")


def check_freezes(ops, page):
    visit(page, "Freezes")
    preview = page.locator(".preview")
    page.get_by_label("Agent").fill("billing")
    expect(preview.locator("dd")).to_have_text(["billing", "refund", "1 of the latest 1 call"])
    expect(preview).to_contain_text("lacks other agents' policies")
    page.get_by_label("Agent").fill("biling")
    expect(preview).to_contain_text("No agent of that name is known")

    # Bob is no admin of billing, so he learns nothing of its calls.
    bob = f"person.{BOB}"
    assert ops.call("GetStatus", bob).agents == ["ops"]
    seen = ops.call("PreviewFreeze", bob, freeze={"agent": "billing"})
    assert (seen.tools, seen.recent_calls) == ([], 0)
    assert any("whose admin you are not" in gap for gap in seen.unknowns)
    ops.call("CreateFreeze", bob, freeze={"agent": "billing", "note": "incident"})
    expect(page.locator(".freezes li")).to_contain_text(f"agent billingBy {BOB} · Until thawed")
