"""Reading a card, answering it, and learning how it ended."""

import re
import time

from console.browser import APPROVE_KEYS, PHONE, button, expect, is_too_wide, link, run_call
from console.scene import POLICY, stage
from support.pod import policy
from support.rpc import pb
from support.sidecar import ALICE, BOB, CAROL


def test_a_card_shows_the_whole_call_and_then_its_result(start_pod, page):
    pod = start_pod(POLICY, "--agent=ops-agent")
    rollback, _ = stage(pod)
    page.goto(link(pod, approval=rollback))
    card, standing = page.locator(".card"), page.locator(".standing")
    approval = pod.get(rollback)
    for text in [
        "rollback_deployment",
        "confirm",
        "This action replaces the running version with an earlier one.",
        f"Requested by {ALICE} (not verified)",
        approval.args_json,
        "The requester and 1 other person",
        f"{BOB} approved at",
        "ops-agent",
        "on-call \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} kubernetes",
        "incident-checkout-errors",
        approval.code,
    ]:
        expect(card).to_contain_text(text)
    expect(card.locator("del b")).to_have_text(["8.0", "5"])
    expect(card.locator("ins")).to_have_text([re.compile("checkout:2.7.4$"), re.compile('"50"}$')])
    expect(card.locator("section", has_text="own words").locator("blockquote")).to_have_text(
        approval.context.justification
    )

    button(page, "Approve").click()
    expect(standing).to_contain_text(f"Approved by {BOB}, {ALICE}; not run yet")
    args = {"name": "checkout", "namespace": "checkout", "revision": 41}
    same = {"conversation": approval.conversation, "preview": approval.preview, "approval_id": rollback}
    allowed = pod.check(approval.tool, args, **same)
    expect(standing).to_contain_text("Allowed to run, with no result reported")
    pod.call("ReportResult", "agent", decision_id=allowed.decision_id, succeeded=True, summary="41 is live")
    expect(standing).to_contain_text(re.compile("Succeeded.*41 is live"))
    expect(page.locator(".row[aria-current]")).to_contain_text("succeeded")
    expect(button(page, "Reject")).to_have_count(0)


def test_a_repeat_says_that_it_already_ran_and_leads_to_how_that_ended(pod, page):
    run_call(pod, pod.approved(), succeeded=False, summary="quota exceeded")
    page.goto(link(pod, approval=pod.ask()))
    expect(page.locator(".row")).to_contain_text("already ran")
    page.locator(".note", has_text="This already ran").get_by_role("link").click()
    expect(page.locator(".standing")).to_contain_text(re.compile("Failed.*quota exceeded"))
    page.go_back()
    expect(page.locator(".card")).to_contain_text("Approving runs the same call again")
    pod.vote(pod.ask(), BOB, pb.CHOICE_REJECT)
    expect(page.locator(".card")).to_contain_text("This repeats an earlier call")
    expect(page.locator(".card")).not_to_contain_text("Approving runs")


def test_time_left_is_by_the_sidecars_clock(pod, page):
    page.clock.install(time=time.time() + 86400)
    page.goto(link(pod, approval=pod.ask()))
    expect(page.locator(".standing .countdown")).to_have_text(re.compile(r"^(5\dm \d+s|1h 0m) left$"))
    page.route("**/api/inbox", lambda route: route.abort())
    page.clock.fast_forward("01:00:01")
    expect(page.locator(".standing .countdown")).to_have_text("time is up")


def test_a_proposal_says_that_nothing_runs_and_then_expires(start_pod, page):
    pod = start_pod(policy({"name": "trial", "tools": ["scale"], "effect": "propose"}, approvals={"pending_for": "1s"}))
    page.goto(link(pod, approval=pod.check().approval.id))
    expect(page.locator(".card")).to_contain_text("This is a proposal")
    expect(page.locator(".standing")).to_contain_text("Expired without approval")
    expect(button(page, "Approve")).to_have_count(0)


def test_reject_tells_the_agent_why_and_reject_all_keeps_to_its_conversation(pod, page):
    thread = "a thread\u200b"
    first, *others = [pod.ask(args={"n": n}, conversation=thread) for n in range(3)]
    elsewhere = pod.ask()
    page.goto(link(pod, approval=first))
    button(page, "Reject").click()
    page.get_by_label("Message for the agent").fill("not during the sale")
    button(page.get_by_role("dialog"), "Reject").click()
    expect(page.locator(".standing")).to_contain_text(re.compile(f"Rejected by {ALICE}.*not during the sale"))
    assert "not during the sale" in pod.check(args={"n": 0}, conversation=thread).message

    button(page, "Next (3 waiting)").click()
    button(page, "Reject all").click()
    page.get_by_label("Message for the agent").fill("stop")
    button(page.get_by_role("dialog"), "Reject 2 calls").click()
    expect(page.locator(".row.finished")).to_have_count(3)
    assert [pod.get(other).votes[0].message for other in others] == ["stop", "stop"]
    assert pod.get(elsewhere).state == pb.APPROVAL_STATE_PENDING
    button(page, "Clear finished").click()
    expect(page.locator(".row")).to_have_count(2)


def test_an_abridged_card_offers_no_approve(pod, page):
    """A healthy sidecar sends one open approval whole, so its answer is edited on the way."""

    def abridge(route):
        shown = route.fetch().json()
        may = shown["card"]["permissions"] | {"approve": False, "change": False}
        route.fulfill(json=shown | {"card": shown["card"] | {"abridged": True, "permissions": may}})

    page.route("**/api/card", abridge)
    page.goto(link(pod, approval=pod.ask()))
    expect(page.locator(".card")).to_contain_text("Not shown whole")
    expect(button(page, "Reject")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)


def test_a_card_marks_a_host_that_passes_for_another(pod, page):
    page.goto(link(pod, approval=pod.ask(args={"url": "https://p\u0430ypal.com", "text": "Привет"})))
    expect(page.locator(".card")).to_contain_text(re.compile("look-alike letters.*Привет"))
    expect(page.locator(".card mark")).to_have_text(r"\u0430")


def test_a_secret_is_on_the_open_card_alone(pod, page):
    page.goto(link(pod, approval=(asked := pod.ask(args={"password": "correct-horse"}))))
    expect(page.locator(".card")).to_contain_text(re.compile("holds a secret.*correct-horse"))
    expect(page.locator(".row")).to_contain_text("[REDACTED]")
    pod.vote(asked, CAROL, pb.CHOICE_REJECT)
    expect(page.locator(".standing")).to_contain_text("Rejected")
    assert "correct-horse" not in page.content()
    expect(page.locator(".card")).not_to_contain_text("cannot be approved")


def test_the_keyboard_does_everything(pod, page):
    ids = [pod.ask(args={"n": n}) for n in range(4)]
    page.goto(link(pod))
    expect(page.locator(".row")).to_have_count(4)
    arguments = page.get_by_role("group", name="Arguments")
    for key, n in [("j", 1), ("j", 2), ("k", 1)]:
        page.keyboard.press(key)
        expect(arguments).to_have_text(f'{{"n":{n}}}')
    expect(button(page, "Approve")).to_be_enabled()
    page.keyboard.press(APPROVE_KEYS)
    expect(page.locator(".standing")).to_contain_text("Approved")
    page.keyboard.press("n")
    expect(arguments).to_have_text('{"n":2}')
    page.keyboard.type("rjust ask again\n")
    expect(page.locator(".standing")).to_contain_text("just ask again")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [[vote.choice for vote in pod.get(one).votes] for one in ids] == [
        [],
        [pb.CHOICE_APPROVE],
        [pb.CHOICE_REJECT],
        [],
    ]
    page.keyboard.press("n")
    expect(arguments).to_have_text('{"n":3}')
    page.keyboard.type("R\n")
    expect(page.locator(".row.finished")).to_have_count(4)


def test_on_a_phone_the_buttons_are_in_reach_of_a_long_card(pod, open_page):
    page = open_page(**PHONE)
    asked = pod.ask(args={"note": "x" * 900}, preview={"before": "", "after": "line\n" * 25})
    page.goto(link(pod))
    page.locator(".row").tap()
    for name in ["Approve", "Reject", "Reject all"]:
        expect(button(page, name)).to_be_in_viewport(ratio=1)
        assert button(page, name).bounding_box()["height"] >= 44
    assert not is_too_wide(page)
    button(page, "Approve").tap()
    expect(page.locator(".standing")).to_contain_text("Approved")
    assert pod.get(asked).state == pb.APPROVAL_STATE_APPROVED
    page.locator(".back").tap()
    expect(page.locator(".row")).to_be_visible()


def test_lines_are_lines_and_one_that_wraps_is_marked(pod, page):
    forged = "echo " + " " * 200 + '"force": false'
    script = "\n".join(["set -e", forged, "rm -rf /srv"])
    texts = {"context": {"justification": f"first\n{forged}"}, "preview": {"before": "a\tb", "after": r"a\tb"}}
    asked = pod.ask(args={"script": script}, **texts)
    page.goto(link(pod, approval=asked))
    rows = page.get_by_role("group", name="Arguments").locator("div > div")
    expect(rows.filter(has_text="│")).to_have_text(["│ set -e", f"│ {forged}", "│ rm -rf /srv"])
    expect(page.locator(".diff :is(del, ins)")).to_have_text(["a⇥b", r"a\tb"])
    marked = "rows => rows.map(row => parseFloat(getComputedStyle(row, '::after').height) > 10)"
    assert rows.filter(has_text="│").evaluate_all(marked) == [False, True, False]
    assert page.locator("blockquote .lines > div").evaluate_all(marked) == [False, True]
    pod.vote(asked, BOB, pb.CHOICE_REJECT, "no\nnever")
    expect(page.locator(".standing .lines > div")).to_have_text(["no", "never"])


def test_a_message_survives_a_reload_but_not_cancel(pod, page):
    page.goto(link(pod, approval=pod.ask()))
    button(page, "Reject").click()
    page.keyboard.type("half a thought")
    page.reload()
    expect(page.get_by_label("Message for the agent")).to_have_value("half a thought")
    button(page, "Cancel").click()
    button(page, "Reject").click()
    expect(page.get_by_label("Message for the agent")).to_have_value("")
