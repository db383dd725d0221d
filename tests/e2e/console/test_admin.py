"""The audit, timelines, the report, freezes and the policy."""

import re
import time

from console.browser import button, expect, link, run_call, set_policy, visit
from support.pod import REMEMBER, policy
from support.rpc import PROTO, pb
from support.sidecar import ALICE, BOB


def admin_page(pod, page, name):
    page.goto(link(pod, None))
    visit(page, name)


def test_the_audit_is_live_and_filtered(pod, page):
    pod.read({"n": 0})
    pod.check("unknown")
    admin_page(pod, page, "Audit")
    events = page.locator(".event")
    expect(events.filter(has_text="Denied")).to_contain_text("unknown tool")

    page.get_by_label("Kind").select_option("Checked")
    page.get_by_text("More filters").click()
    page.get_by_label("Verdict").select_option("Allowed")
    page.get_by_label("Reason").select_option("Read only")
    wanted = {"Tool": "get", "Requester": ALICE, "Conversation": "thread", "Agent": "default"}
    for label, value in wanted.items():
        page.get_by_role("textbox", name=label).fill(value)
    button(page, "Filter").click()
    expect(events).to_have_count(1)
    pod.check("get", subject=BOB)
    pod.check("get", conversation="another")
    pod.check("restart")
    pod.read({"n": 1})
    expect(events.locator("code")).to_have_text(['{"n":1}', '{"n":0}'])
    page.get_by_label("Agent").fill("another")
    button(page, "Filter").click()
    expect(page.get_by_text("No events match")).to_be_visible()


def test_the_audit_holds_still_under_the_pointer_and_when_paused(pod, page):
    pod.read({"n": 0})
    page.goto(f"{link(pod, None)}&page=audit&tool=get")
    events, state = page.locator(".event"), page.locator(".state")
    events.hover()
    expect(state).to_have_text("Paused")
    pod.read({"n": 1})
    button(page, "Pause").press("Enter")
    page.mouse.move(0, 0)
    page.wait_for_timeout(600)
    assert events.count() == 1
    button(page, "Resume").click()
    expect(events).to_have_count(2)


def test_the_audit_keeps_one_page_and_older_events_can_be_paged_through(pod, page):
    page.goto(f"{link(pod, None)}&page=audit&tool=get")
    expect(page.get_by_text("No events match")).to_be_visible()
    for n in range(230):
        pod.read({"n": n})
    shown = page.locator(".event code")
    expect(shown).to_have_text([f'{{"n":{n}}}' for n in range(229, 29, -1)])
    page.get_by_label("From").fill("2020-01-01T00:00")
    button(page, "Filter").click()
    expect(shown).to_have_text([f'{{"n":{n}}}' for n in range(200)])
    page.get_by_role("link", name="Later events").click()
    expect(shown).to_have_text([f'{{"n":{n}}}' for n in range(200, 230)])


def test_a_timeline_follows_one_call_from_proposal_to_result(pod, page):
    pod.approved(args={"another": True})
    preview = {"before": "replicas: 2", "after": "replicas: 6"}
    for _ in range(3):
        asked = pod.ask(args={"n": 6}, preview=preview)
    admin_page(pod, page, "Audit")
    page.locator(".event", has_text='{"n":6}').first.click()
    steps = page.locator(".steps li > p:first-child")
    expect(steps).to_have_text(["Approval requested", "Held, 3 times"])
    expect(page.locator(".listing")).to_have_text(['{"n":6}', *preview.values()])
    pod.vote(asked)
    run_call(pod, asked, args={"n": 6}, preview=preview, succeeded=False, summary="no capacity")
    expect(steps).to_contain_text(["Held", f"Approved by {ALICE}", "Approval used", "Allowed", "Failed"])
    expect(page.locator(".steps li").last).to_contain_text("no capacity")


def test_a_call_that_needed_nobody_has_a_timeline_too(pod, page):
    allowed = pod.check("restart")
    pod.redeem(allowed.grant, "restart")
    pod.call("ReportResult", "executor", decision_id=allowed.decision_id, succeeded=True)
    pod.check("restart")
    admin_page(pod, page, "Audit")
    page.locator(".event", has_text="Succeeded").click()
    expect(page.locator(".steps strong")).to_have_text(["Allowed", "Grant redeemed", "Succeeded"])
    page.evaluate("location.hash = 'page=timeline&decision=unknown'")
    expect(page.get_by_text("Nothing in the audit")).to_be_visible()


def test_the_report_charts_decisions_and_names_what_has_earned_trust(pod, page):
    considered = [pod.ask(args={"n": n}) for n in range(60)]
    # A sooner vote would count as too fast to have been read.
    time.sleep(2.1)
    for asked in considered:
        pod.vote(asked)
    # Arguments this long take ten seconds to read.
    pod.vote(pod.ask("drop", {"text": "x" * 2000}))
    pod.vote(pod.ask("drop"), BOB, pb.CHOICE_REJECT)
    for tool in ["get", "get", "unknown"]:
        pod.check(tool)
    admin_page(pod, page, "Report")
    expect(page.locator(".series strong")).to_have_text(["2", "62", "1"])
    expect(page.get_by_role("img", name="62 held").locator(".some")).not_to_have_count(0)
    rows = page.get_by_role("group", name="Answers by tool").locator("tbody tr")
    expect(rows.first.locator("td")).to_contain_text(["drop", "2", "0", "1"])
    expect(rows.last.locator("td")).to_contain_text(["scale", "60", "60", "0"])
    expect(page.locator(".suggestion")).to_contain_text("60 of 60 approved, a rate of at least 95.6%")
    expect(page.locator(".suggestion .listing")).to_contain_text('tools: ["scale"], effect: unattended')
    with page.expect_request("**/api/report") as asked:
        page.get_by_role("link", name="7d").press("Enter")
    assert asked.value.post_data_json == {"agent": "default", "seconds": 7 * 86400}
    expect(page.get_by_role("link", name="7d")).to_be_focused()
    page.get_by_role("group", name="Approved too fast").get_by_role("link", name="drop").click()
    expect(page.locator(".steps")).to_contain_text(f"Approved by {ALICE}")


def test_freezing_stops_calls_and_thawing_lets_them_go(pod, page):
    admin_page(pod, page, "Freezes")
    expect(page.get_by_text("Nothing is frozen")).to_be_visible()
    page.get_by_label("Why").fill("bad deploy")
    page.get_by_label("Tool").fill("[")
    button(page, "Freeze").click()
    expect(page.get_by_role("alert")).to_contain_text("Tool")
    page.get_by_label("Tool").fill("g*")
    page.get_by_label("Requester").fill(ALICE)
    page.get_by_label("Stops").select_option("Every call, reads too")
    page.get_by_label("Lasts").select_option("1 hour")
    button(page, "Freeze").click()
    expect(page.locator(".freezes li")).to_contain_text(
        re.compile(rf"bad deploy.*g\*.*{ALICE}.*any agent.*admin.s token.*Until \d.*UTC")
    )
    assert pod.read().reason == pb.REASON_FROZEN
    assert pod.check("get", subject=BOB).verdict == pod.check("restart").verdict == pb.VERDICT_ALLOW

    button(page, "Thaw").click()
    button(page, "Cancel").click()
    assert len(pod.freezes()) == 1
    button(page.locator(".freezes"), "Thaw").click()
    button(page.get_by_role("dialog"), "Thaw").click()
    expect(page.get_by_text("Nothing is frozen")).to_be_visible()
    assert pod.read().verdict == pb.VERDICT_ALLOW


def test_the_policy_page_follows_the_one_in_force_and_not_a_refused_file(pod, page):
    version = pod.status().policy_version
    set_policy(pod, "version: 1\nrolez: {}\n", "the policy was refused; the last good one stays in force")
    admin_page(pod, page, "Policy")
    expect(page.locator(".note")).to_contain_text(re.compile("not in force.*rolez"))
    expect(page.locator(".facts")).to_contain_text(version)
    expect(page.locator("tr", has_text="drop").locator("td")).to_have_text(["drop", "destructive", "admin", "L4", ""])
    expect(page.get_by_role("group", name="The policy file")).to_have_text(policy())

    pod.set_policy(policy(REMEMBER))
    expect(page.get_by_role("group", name="The policy file")).to_have_text(policy(REMEMBER))
    expect(page.locator(".facts")).to_contain_text(pod.status().policy_version)
    expect(page.locator(".note")).to_have_count(0)


def test_a_freeze_says_what_it_matches_and_never_waits_for_that(pod, page):
    pod.ask()
    pod.read()
    admin_page(pod, page, "Freezes")
    preview = page.locator(".preview")
    expect(preview.locator("dd")).to_have_text(["default", "drop, edit, restart, scale", "1 of the latest 2 calls"])
    page.get_by_label("Tool").fill("scael")
    expect(preview).to_contain_text("It may stop nothing. No known tool matches.")
    page.get_by_label("Why").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.locator(".freezes li")).to_contain_text("It may stop nothing")

    unanswered = []
    page.route("**/PreviewFreeze", lambda route: unanswered.append(route))
    with page.expect_request("**/PreviewFreeze"):
        page.get_by_label("Tool").fill("scale")
    page.get_by_label("Why").fill("in a hurry")
    page.keyboard.press("Enter")
    expect(page.locator(".freezes li")).to_have_count(2)
    assert pod.check().reason == pb.REASON_FROZEN


def test_standing_approvals_and_changes_show_in_the_audit_and_the_report(start_pod, page):
    pod = start_pod(policy(REMEMBER))
    standing = pod.standing(args={"namespace": "web"})
    for n in range(2):
        assert pod.check(args={"namespace": "web", "n": n}).reason == pb.REASON_STANDING_APPROVAL
    pod.revoke(standing)
    pod.change(pod.ask(args={"namespace": "db", "n": 9}), {"n": 3})
    for n in range(6):
        pod.approved("edit", {"file": "a.txt", "n": n})

    admin_page(pod, page, "Audit")
    for name, detail in [
        ("Allowed to stand", 'Scope "scale in web"'),
        ("No longer stands", "used 2 times"),
        ("Changed", ALICE),
    ]:
        expect(page.locator(".event", has=page.get_by_text(name, exact=True))).to_contain_text(detail)
    # A new kind or reason must be added to the page too.
    for name, enum in [("kind", "EventKind"), ("reason", "Reason"), ("verdict", "Verdict")]:
        offered = page.locator(f"[name={name}] option").evaluate_all("options => options.slice(1).map(o => o.value)")
        prefix = PROTO.enum_types_by_name[enum].values[0].name.removesuffix("UNSPECIFIED")
        assert {prefix + one for one in offered} == {value.name for value in PROTO.enum_types_by_name[enum].values[1:]}

    page.locator(".event", has_text='{"n":1,"namespace":"web"}').click()
    expect(page.get_by_role("group", name="Arguments")).to_have_text('{"n":1,"namespace":"web"}')
    page.get_by_role("link", name="A standing approval").click()
    expect(page.get_by_role("group", name="Arguments")).to_have_text('{"namespace":"web"}')
    expect(page.get_by_role("link", name="A later call")).to_have_count(2)

    visit(page, "Report")
    table = page.get_by_role("group", name="Answers by tool")
    expect(table.locator("th")).to_contain_text(["Changed", "Covered"])
    cells = zip(
        table.locator("th").all_inner_texts(), table.locator("tr").last.locator("td").all_inner_texts(), strict=True
    )
    assert {("Tool", "scale"), ("Changed", "1"), ("Covered", "2")} <= set(cells)
    expect(page.locator(".suggestion")).to_contain_text(re.compile("edit.*saved 5 of 6 questions.*effect: remember"))
