"""A card that arrives or moves never takes a click or a key that was meant for another.

The page's clock stands still unless a test moves it, so nothing here depends on the machine's speed.
"""

import time

import pytest

from console.browser import APPROVE_KEYS, button, expect, link
from support.rpc import pb
from support.sidecar import BOB


@pytest.fixture
def page(open_page):
    page = open_page()
    page.clock.install()
    page.clock.pause_at(time.time() + 600)
    page.add_init_script("""{
        const send = fetch;
        window.votes = [];
        window.fetch = (url, options) => {
            if (url.endsWith("RecordApproval")) votes.push(JSON.parse(options.body).decisions.items[0].approval_id);
            return send(url, options);
        };
    }""")
    return page


def votes(page):
    """The approvals that the page has sent a vote on."""
    return page.evaluate("votes")


def showing(page, n):
    expect(page.get_by_role("group", name="Arguments")).to_have_text(f'{{"n":{n}}}')


def settle(page):
    page.clock.run_for(1000)
    expect(button(page, "Approve")).to_be_enabled()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_card_that_has_just_arrived_takes_no_click_or_key(pod, page):
    page.goto(link(pod))
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    asked = pod.ask(args={"n": 0})
    showing(page, 0)
    page.mouse.click(*centre(button(page, "Approve")))
    page.keyboard.press(APPROVE_KEYS)
    assert votes(page) == []
    settle(page)
    page.keyboard.press(APPROVE_KEYS)
    assert votes(page) == [asked]


@pytest.mark.parametrize("key", [None, "Enter"], ids=["mouse", "keys"])
def test_a_press_that_began_too_early_does_not_count_when_it_ends(pod, page, key):
    page.goto(link(pod, approval=pod.ask(args={"n": 0})))
    showing(page, 0)
    page.mouse.move(*centre(button(page, "Approve")))
    if key:
        page.keyboard.down("Control")
        page.keyboard.down("Shift")
        page.keyboard.down(key)
        settle(page)
        page.keyboard.down(key)
        page.keyboard.up(key)
    else:
        page.mouse.down()
        settle(page)
        page.mouse.up()
    assert votes(page) == []


def test_others_coming_and_going_move_nothing(pod, page):
    ids = [pod.ask(args={"n": n}) for n in range(3)]
    page.goto(link(pod))
    expect(page.locator(".row")).to_have_count(3)
    page.keyboard.press("j")
    showing(page, 1)
    settle(page)
    watched = [*page.locator(".row").all(), button(page, "Approve"), button(page, "Reject")]
    before = [one.bounding_box() for one in watched]

    pod.vote(ids[0], BOB, pb.CHOICE_REJECT, "a long message " * 40)
    pod.ask("drop", {"n": 3})
    expect(page.locator(".row")).to_contain_text(["rejected", '{"n":1}', '{"n":2}', '{"n":3}'])
    assert [one.bounding_box() for one in watched] == before
    page.keyboard.press(APPROVE_KEYS)
    assert votes(page) == [ids[1]]


def test_when_a_card_ends_under_the_pointer_no_other_is_approved(pod, page):
    first, _ = [pod.ask(args={"n": n}) for n in range(2)]
    page.goto(link(pod))
    showing(page, 0)
    settle(page)
    spot = centre(button(page, "Approve"))
    button(page, "Approve").focus()
    pod.call("CancelApproval", "agent", approval_id=first)
    expect(page.locator(".standing")).to_contain_text("Withdrawn")
    page.keyboard.press("Enter")
    page.keyboard.press(APPROVE_KEYS)
    showing(page, 0)

    page.mouse.click(*spot)
    showing(page, 1)
    page.mouse.click(*spot)
    assert votes(page) == []


def test_a_double_click_votes_once_and_stays_on_its_card(pod, page):
    first, _ = [pod.ask(args={"n": n}) for n in range(2)]
    page.goto(link(pod))
    showing(page, 0)
    settle(page)
    held = []
    page.route("**/RecordApproval", lambda route: held.append(route))
    page.mouse.dblclick(*centre(button(page, "Approve")))
    assert votes(page) == [first]

    pod.vote(first)
    expect(button(page, "Next (1 waiting)")).to_be_visible()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert first in page.evaluate("location.hash")
    for route in held:
        route.abort()


def test_a_message_being_typed_stays_with_its_card(pod, page):
    first = pod.ask(args={"n": 0})
    page.goto(link(pod))
    showing(page, 0)
    page.keyboard.type("rnot ")
    pod.ask(args={"n": 1})
    expect(page.locator(".row")).to_have_count(2)
    page.keyboard.type("just now\n")
    expect(page.locator(".standing")).to_contain_text("not just now")
    assert votes(page) == [first]


def test_a_card_that_changes_under_a_press_takes_neither_it_nor_the_next(pod, page):
    page.goto(link(pod, approval=(asked := pod.ask(args={"n": 0}))))
    showing(page, 0)
    settle(page)
    page.mouse.move(*centre(button(page, "Approve")))
    page.mouse.down()
    pod.freeze()
    expect(page.locator(".card")).to_contain_text("A freeze stops this call")
    page.keyboard.press(APPROVE_KEYS)
    settle(page)
    page.mouse.up()
    assert votes(page) == []
    button(page, "Approve").click()
    assert votes(page) == [asked]


def test_a_press_meant_for_a_dialog_does_not_reach_the_card_behind_it(pod, page):
    page.goto(link(pod, approval=pod.ask(args={"n": 0})))
    showing(page, 0)
    settle(page)
    spot = centre(button(page, "Approve"))
    page.keyboard.press("r")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    page.mouse.click(*spot)
    assert votes(page) == []
