"""Approving for a while, changing a value, and answering several calls at once."""

import re

import pytest

from console.browser import APPROVE_KEYS, approve_button, button, expect, link, visit
from support.pod import REMEMBER, policy
from support.rpc import pb
from support.sidecar import ALICE, BOB

WEB = {"namespace": "web"}
LARGE = 123456789012345678901234567890
STATES = {
    pb.APPROVAL_STATE_PENDING: "pending",
    pb.APPROVAL_STATE_APPROVED: "approved",
    pb.APPROVAL_STATE_REJECTED: "rejected",
}


@pytest.fixture
def pod(start_pod):
    return start_pod(policy(REMEMBER, roles={"operator": [ALICE], "admin": [BOB]}))


def states(pod, ids):
    return [STATES[pod.get(one).state] for one in ids]


def choose(page, ids):
    for one in ids:
        page.locator(f"li:has([href*={one}])").get_by_role("checkbox").check()


def test_once_is_the_default_and_a_while_stands_as_shown_until_revoked(pod, page):
    _, second = [pod.ask(args=WEB | {"n": n}) for n in range(2)]
    page.goto(link(pod))
    expect(button(page, "Approve once")).to_be_enabled()
    page.keyboard.press(APPROVE_KEYS)
    expect(page.locator(".standing")).to_contain_text("Approved")
    assert pod.standing_uses() == {}

    page.keyboard.press("n")
    button(page, "Approve for a while…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".phrases li")).to_have_text(['"scale in web"'])
    expect(dialog.locator("dd")).to_contain_text(["scale", ALICE, "thread", "similar"])
    expect(dialog.locator("option")).to_have_text(["15 minutes", "1 hour"])
    page.get_by_label("Later calls").fill("1001")
    expect(dialog.get_by_role("alert")).to_contain_text("Choose from 1 to 1,000")
    page.get_by_label("Later calls").fill("3")
    expect(button(dialog, "Approve for 15 minutes")).to_be_enabled()
    page.keyboard.press(APPROVE_KEYS)
    expect(page.locator(".standing")).to_contain_text("approved for a while")
    [stands] = pod.call("ListStandingApprovals", "approver").standing_approvals
    assert (stands.approval_id, stands.expire_time.seconds - stands.create_time.seconds) == (second, 900)
    assert pod.check(args=WEB | {"n": 2}).verdict == pb.VERDICT_ALLOW

    pod.let_stand(pod.ask(args={"namespace": "theirs"}, subject=BOB), BOB)
    visit(page, "Standing")
    expect(page.locator(".scope")).to_contain_text([re.compile("scale in web.*1 of 3 calls")])
    button(page, "Revoke").click()
    button(dialog, "Revoke").click()
    expect(page.get_by_text("Nothing stands")).to_be_visible()
    assert pod.check(args=WEB | {"n": 3}).verdict == pb.VERDICT_APPROVAL_REQUIRED

    page.goto(link(pod, None) + "&page=standing")
    button(page, "Revoke").click()
    button(dialog, "Revoke").click()
    expect(page.get_by_text("Nothing stands")).to_be_visible()
    assert pod.standing_uses() == {}


def test_nothing_stands_until_its_whole_scope_was_on_screen(start_pod, page):
    pod = start_pod(policy(REMEMBER | {"remember": {"scope": "args.names", "for": "1h"}}))
    page.clock.install()
    page.goto(link(pod, approval=pod.ask(args={"names": [f"name {n}" for n in range(16)]})))
    button(page, "Approve for a while…").click()
    dialog = page.get_by_role("dialog")
    onward = dialog.get_by_role("button", name="more to read")
    expect(onward).to_be_visible()
    page.clock.run_for(1000)
    assert approve_button(dialog).is_disabled()
    onward.click()
    approve_button(dialog).click()
    expect(page.locator(".standing")).to_contain_text("approved for a while")


def test_a_change_shows_old_and_new_and_alters_nothing_else(pod, page):
    args = {"id": LARGE, "replicas": 6, "script": "a\r\nb", "tag": "7"}
    held = pod.ask(args=args)
    page.goto(link(pod, approval=held))
    button(page, "Change…").click()
    dialog = page.get_by_role("dialog")
    expect(page.get_by_label("id (JSON)")).to_have_value(str(LARGE))
    page.get_by_label("replicas").fill("three")
    button(page, "Review the change").click()
    expect(dialog.get_by_role("alert")).to_contain_text("replicas must be JSON")
    page.get_by_label("replicas").fill(str(LARGE + 1))
    page.get_by_label("tag").fill("8")
    expect(approve_button(dialog)).to_be_disabled()
    button(page, "Review the change").click()
    expect(dialog.locator("del, ins")).to_have_text(["6", str(LARGE + 1), "7", "8"])
    assert states(pod, [held]) == ["pending"]

    button(dialog, "Approve with this change").click()
    expect(page.locator(".card")).to_contain_text("A person changed this call")
    changed = args | {"replicas": LARGE + 1, "tag": "8"}
    assert pod.check(args=changed, approval_id=pod.get(held).changed_to_id).verdict == pb.VERDICT_ALLOW


def test_a_change_that_the_policy_denies_says_so_and_leaves_the_call(start_pod, page):
    pod = start_pod(policy({"name": "few", "when": "args.n > 5", "effect": "deny", "message": "five at most"}))
    page.goto(link(pod, approval=(held := pod.ask(args={"n": 1}))))
    button(page, "Change…").click()
    page.get_by_label("n (JSON)").fill("9")
    button(page, "Review the change").click()
    button(page, "Approve with this change").click()
    expect(page.get_by_role("alert")).to_contain_text("five at most")
    assert states(pod, [held]) == ["pending"]


def test_several_are_approved_in_one_answer_and_only_once_each_was_shown_whole(pod, page):
    shown = [pod.ask("edit", {"n": n, "text": "line\n" * 20}) for n in range(3)]
    too_long, unchosen = pod.ask("edit", {"text": "line\n" * 61}), pod.ask()
    sent = []
    page.on("request", lambda request: request.url.endswith("RecordApproval") and sent.append(request))
    page.clock.install()
    page.goto(link(pod))
    choose(page, [*shown, too_long])
    button(page, "Review…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Left out: edit. It is too long")
    onward = dialog.get_by_role("button", name="more to read")
    expect(onward).to_contain_text("3 more")

    # Jumping to the end skips the middle.
    dialog.locator(".scroller").evaluate("box => box.scrollTo(0, box.scrollHeight)")
    page.clock.run_for(1000)
    page.keyboard.press(APPROVE_KEYS)
    expect(approve_button(dialog)).to_be_disabled()
    assert not sent

    def read_on():
        return dialog.evaluate("dialog => !dialog.querySelector('.foot .quiet')?.dispatchEvent(new Event('click'))")

    pod.process.until("all was read", read_on)
    button(dialog, "Approve 3 calls").click()
    expect(page.locator(".chosen")).to_contain_text("1 chosen")
    assert states(pod, [*shown, too_long, unchosen]) == ["approved"] * 3 + ["pending"] * 2
    assert len(sent) == 1


def test_a_review_locks_when_one_of_its_calls_changes(pod, page):
    ids = [pod.ask(args={"n": n}) for n in range(2)]
    page.goto(link(pod))
    choose(page, ids)
    page.keyboard.press("v")
    expect(button(page, "Approve 2 calls")).to_be_enabled()
    pod.call("CancelApproval", "agent", approval_id=ids[0])
    expect(page.get_by_role("alert")).to_contain_text("A call has changed")
    expect(button(page, "Approve 2 calls")).to_be_disabled()


def test_rejecting_several_takes_exactly_those_shown(pod, page):
    pod.standing(args=WEB)
    ids = [pod.ask("edit", {"n": n}) for n in range(4)]
    page.goto(link(pod, approval=ids[3]))
    dialog = page.get_by_role("dialog")
    choose(page, ids[:2])
    button(page, "Reject…").click()
    button(dialog, "Reject 2 calls").click()
    expect(dialog).to_have_count(0)
    assert states(pod, ids) == ["rejected"] * 2 + ["pending"] * 2

    expect(page.locator(".summary")).to_have_text("2 waiting")
    button(page, "Reject all").click()
    expect(dialog.locator(".brief li", has_text="edit")).to_have_text(['edit {"n":2}', 'edit {"n":3}'])
    expect(dialog).to_contain_text(re.compile("also revokes 1 standing approval.*scale in web"))
    late = pod.ask("edit", {"n": 4})
    expect(page.locator(".summary")).to_have_text("3 waiting")
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    assert states(pod, [*ids, late]) == ["rejected"] * 4 + ["pending"]
    assert pod.standing_uses() == {}


def test_reject_all_revokes_nothing_that_it_had_yet_to_list(pod, page):
    # Unspent, it would be rejected with the rest, and so end.
    pod.check(args=WEB, approval_id=pod.standing(args=WEB))
    held = []
    page.route("**/api/standing", lambda route: held.append(route))
    page.goto(link(pod, approval=pod.ask("edit")))
    expect(button(page, "Reject all")).to_be_visible()
    page.keyboard.type("R\n")
    expect(page.locator(".standing")).to_contain_text("Rejected")
    held.pop().continue_()
    dialog = page.get_by_role("dialog", name="Revoke 1 standing approval?")
    expect(dialog).to_contain_text("scale in web")
    assert len(pod.standing_uses()) == 1
    button(dialog, "Revoke").click()
    expect(page.locator("dialog")).to_have_count(0)
    assert pod.standing_uses() == {}
