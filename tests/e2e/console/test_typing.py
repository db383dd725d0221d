"""No run of ordinary typing approves, whatever the page is showing."""

import random

import pytest

from console.browser import APPROVE_KEYS, PHONE, accessibility_faults, button, expect, link
from support.pod import REMEMBER, policy
from support.rpc import pb

WORDS = "a an no not now today please ask again Anna just okay banana plan wait data Rather never approve 42"
BETWEEN = [*["Space"] * 8, ",", "!", "Tab", "Tab", "Shift+Tab", "Backspace", "ArrowLeft", "Escape", "Enter"]
ENDINGS = ["Enter", "Enter", "Shift+Enter", "Control+Enter", "Meta+Enter", "Alt+Enter", "."]
SENTENCES = 8
# Every vote is kept here and goes no further, so that a stray rejection leaves the calls open for the next sentence.
KEEP_VOTES = """{
    const send = fetch;
    window.fetch = async (url, options) => {
        if (!url.endsWith("RecordApproval")) return send(url, options);
        sessionStorage.votes = (sessionStorage.votes ?? "") + options.body;
        return Response.json({ outcome: "OUTCOME_REFUSED", message: "kept by the test" });
    };
}"""


def has_approved(page):
    return "CHOICE_APPROVE" in page.evaluate("sessionStorage.votes ?? ''")


def loaded(page):
    expect(page.locator(".card .title")).to_be_visible()


def waiting(pod, page):
    page.goto(link(pod, admin=True, approval=pod.ask("drop")))
    loaded(page)


def approve_focused(pod, page):
    waiting(pod, page)
    button(page, "Approve").focus()


def in_the_dialog(pod, page):
    approve_focused(pod, page)
    page.keyboard.press("r")


def choosing_how_long(pod, page):
    pod.set_policy(policy(REMEMBER))
    page.goto(link(pod, approval=pod.ask(args={"namespace": "web"})))
    button(page, "Approve for a while…").click()


def reviewing(pod, page):
    waiting(pod, page)
    page.keyboard.type("xv")
    expect(button(page, "Approve 1 call")).to_be_visible()


def closed(pod, page):
    waiting(pod, page)
    pod.call("CancelApproval", "agent", approval_id=pod.ask("drop"))
    expect(page.locator(".standing")).to_contain_text("Withdrawn")


def approved(pod, page):
    page.goto(link(pod, approval=pod.approved()))
    loaded(page)


def loading(pod, page):
    first = pod.ask("drop")
    page.route("**/api/card", lambda route: None if first in route.request.post_data else route.continue_())
    page.goto(link(pod, approval=first))
    expect(page.get_by_text("Loading…")).to_be_visible()


def unknown(pod, page):
    page.goto(link(pod) + "&approval=ap_0")
    expect(page.get_by_text("It is unknown, or closed more than a day ago.")).to_be_visible()


def empty(pod, page):
    page.goto(link(pod))
    expect(page.get_by_text("Nothing needs you")).to_be_visible()


def narrow_list(pod, page):
    page.set_viewport_size(PHONE["viewport"])
    empty(pod, page)


def admin_page(pod, page):
    waiting(pod, page)
    page.get_by_role("link", name="Policy").click()


def sentence(rng):
    keys = rng.choice([[], ["r"], ["R"]])
    for word in rng.choices(WORDS.split(), k=rng.randint(1, 5)):
        keys += [*word, rng.choice(BETWEEN)]
    return [*keys[:-1], rng.choice(ENDINGS)]


@pytest.mark.parametrize(
    "state",
    [
        *[waiting, approve_focused, closed, approved, loading, unknown, empty, narrow_list, admin_page],
        *[in_the_dialog, choosing_how_long, reviewing],
    ],
)
def test_random_sentences_approve_nothing(pod, page, state):
    page.clock.install()
    page.add_init_script(KEEP_VOTES)
    state(pod, page)
    others = [pod.ask("drop", {"n": n}) for n in range(2)]
    rng = random.Random(state.__name__)
    for _ in range(SENTENCES):
        keys = sentence(rng)
        for key in keys:
            # A slow typist is the worst case: each card has had the time to load, and its Approve to become ready.
            page.clock.run_for(rng.choice([50, 1000, 1000]))
            page.keyboard.press(key)
        assert not has_approved(page), keys

    # The same watch does see a deliberate approval, once no half-typed message is there to open its dialog again.
    page.evaluate("sessionStorage.clear()")
    page.unroute_all(behavior="ignoreErrors")
    page.goto("about:blank")
    page.goto(link(pod, approval=others[0]))
    expect(button(page, "Approve")).to_be_enabled()
    page.keyboard.press(APPROVE_KEYS)
    assert has_approved(page)


@pytest.mark.parametrize("key", ["Enter", "Space", "Shift+Enter", "Control+Enter"])
def test_a_typed_key_does_not_press_approve_and_is_told_which_do(pod, page, key):
    page.add_init_script(KEEP_VOTES)
    approve_focused(pod, page)
    expect(button(page, "Approve")).to_be_enabled()
    page.keyboard.press(key)
    assert not has_approved(page)
    expect(page.get_by_role("alert")).to_have_text("To approve from the keyboard, press Ctrl+Shift+Enter.")
    page.keyboard.press(APPROVE_KEYS)
    assert has_approved(page)


@pytest.mark.parametrize(("state", "key"), [(closed, "r"), (closed, "R"), (loading, "R"), (empty, "r")])
def test_a_reason_that_can_reject_nothing_runs_no_shortcuts(pod, page, state, key):
    state(pod, page)
    page.keyboard.press(key)
    other = pod.ask("drop", {"n": 1})
    expect(page.locator(f".row[href*={other}]")).to_be_attached()
    address = page.url
    page.keyboard.type("not today please")
    expect(page.get_by_role("dialog")).to_contain_text("Nothing was rejected")
    assert not accessibility_faults(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.url == address
    assert not pod.get(other).votes


def test_a_card_that_is_still_loading_can_be_rejected(pod, page):
    loading(pod, page)
    first, other = pod.ask("drop"), pod.ask("drop", {"n": 1})
    page.keyboard.type("rnot today please\n")
    expect(page.locator(".row.finished")).to_have_count(1)
    assert [(vote.choice, vote.message) for vote in pod.get(first).votes] == [(pb.CHOICE_REJECT, "not today please")]
    assert not pod.get(other).votes
