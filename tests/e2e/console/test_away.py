"""What the console says when the reader was away, or the sidecar is."""

import re
import signal

from console.browser import button, expect, link, origin, restartable, set_hidden, visit
from support.pod import policy
from support.process import free_ports
from support.rpc import pb
from support.sidecar import ALICE, BOB

BRIEF = {"name": "brief", "tools": ["edit"], "effect": "require_approval", "quorum": {}, "pending_for": "1s"}
# Headless Chromium shows no notifications, so this stands in for the browser's.
KEEP_NOTIFICATIONS = """{
    window.notified = [];
    window.Notification = class extends EventTarget {
        static permission = "default";
        static requestPermission = async () => (this.permission = "granted");
        constructor(title, { body }) { super(); notified.push([title, body]); }
    };
}"""


def test_a_hidden_tab_counts_notifies_and_keeps_a_history(start_pod, page):
    pod, asked_for = start_pod(policy(BRIEF)), []
    page.add_init_script(KEEP_NOTIFICATIONS)
    page.on("request", lambda request: asked_for.append(request.url))
    page.goto(link(pod))
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    set_hidden(page, True)
    answered = pod.ask()
    expect(page).to_have_title("(1) Sayso")
    button(page, "Notify me").click()
    expect(button(page, "Stop notifying")).to_be_visible()
    pod.ask("edit", {"private": "words"})
    expect(page).to_have_title("(1) Sayso · 1 missed")
    assert page.evaluate("notified") == [["A call waits for you", f"edit, requested by {ALICE}"]]
    pod.vote(answered, ALICE, pb.CHOICE_REJECT)

    page.reload()
    page.get_by_role("link", name="You missed 1 call").click()
    rows = page.locator(".reader .row")
    expect(rows).to_have_text([re.compile("^editmissed"), re.compile("^scalerejected.*You answered")])
    expect(page).to_have_title("Sayso")
    rows.first.click()
    expect(page.locator(".standing")).to_contain_text("Expired without approval")
    visit(page, "History")
    expect(rows).to_have_count(2)
    assert sum(url.endswith("/api/history") for url in asked_for) == 2


def test_only_one_hidden_tab_keeps_its_connection(pod, page):
    page.goto(link(pod))
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    second = page.context.new_page()
    second.goto(origin(pod))
    pod.ask(args={"n": 0})
    expect(second).to_have_title("(1) Sayso")
    with second.expect_event("requestfailed", lambda request: request.url.endswith("/inbox")):
        set_hidden(second, True)
    expect(second).to_have_title("Sayso")
    pod.ask(args={"n": 1})
    page.close()
    expect(second).to_have_title("(2) Sayso")


def test_the_inbox_reconnects_learns_what_it_missed_and_drops_its_complaints(pod, page):
    restartable(pod).ask(args={"n": 0})
    missed = pod.ask(args={"n": 1})
    page.goto(link(pod))
    expect(page.locator(".row")).to_have_count(2)
    expect(button(page, "Approve")).to_be_enabled()

    page.route("**/api/inbox", lambda route: route.abort())
    pod.kill()
    expect(page.locator(".connection")).to_contain_text("Reconnecting")
    expect(page).to_have_title("Sayso (offline)")
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("Your answer may not have arrived")
    pod.start().vote(missed, BOB, pb.CHOICE_REJECT)
    pod.ask(args={"n": 2})
    page.unroute("**/api/inbox")
    expect(page.locator(".row")).to_contain_text(["left", "rejected", '{"n":2}'])
    expect(page.locator(".connection")).to_have_text("Live")
    expect(page).to_have_title("(2) Sayso")
    button(page, "Approve").click()
    expect(page.locator(".standing")).to_contain_text("Approved")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_sidecar_that_hangs_is_noticed(pod, page):
    page.clock.install()
    page.goto(link(pod))
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    pod.signal(signal.SIGSTOP)
    page.clock.fast_forward(13_000)
    expect(page.locator(".connection")).to_contain_text("not answering")
    expect(page.get_by_text("Nothing needs you")).to_have_count(0)
    pod.signal(signal.SIGCONT)
    expect(page.locator(".connection")).to_have_text("Live")


def test_failed_requests_at_load_lose_neither_link_nor_session_nor_page(pod, page):
    pod.ask()
    page.route("**/api/OpenConsoleSession", lambda route: route.abort())
    page.goto(link(pod))
    expect(page.get_by_text("This page keeps trying")).to_be_visible()
    page.reload()
    expect(page.get_by_text("This page keeps trying")).to_be_visible()
    for name in ["GetCaller", "standing"]:
        page.route(f"**/api/{name}", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1)
    page.unroute("**/api/OpenConsoleSession")
    expect(page.locator(".who")).to_have_text(ALICE)
    expect(page.locator(".row")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)

    visit(page, "Standing")
    expect(page.get_by_role("alert")).to_have_text("The sidecar did not answer")
    pod.ask("edit")
    expect(page.get_by_text("Nothing stands")).to_be_visible()


def test_the_cause_of_a_fault_goes_to_the_log_and_not_to_the_reader(start_pod, page):
    issuer = f"http://127.0.0.1:{free_ports(1)[0]}"
    known = {"issuer": issuer, "jwks_url": f"{issuer}/keys", "approver_audience": "a", "requester_audience": "b"}
    pod = start_pod(policy(identity={"issuers": [known]}, console={"sign_in": {"issuer": issuer}}))
    page.goto(origin(pod))
    said = "The identity provider cannot be used just now, and the sidecar's log says why"
    expect(page.get_by_role("alert")).to_have_text(said)
    assert "os error" in pod.process.logged("cannot use the identity provider")[0]["cause"]
