"""A call's effects and labels in the inbox, the audit and a timeline."""

import pytest

from console.browser import accessibility_faults, expect, is_too_wide, link, visit
from support.pod import policy


@pytest.fixture
def pod(start_pod):
    return start_pod(
        policy(tools={tool: {"level": "confirm", "shell": "command"} for tool in ["Bash", "restart", "drop"]})
    )


def test_every_view_of_a_call_shows_them_as_text(pod, page):
    pod.ask("Bash", {"command": "echo > '/etc/<b>\u202e'"}, labels={"env": "<i>prod\nx=y"})
    sentence = r"It would write /etc/<b>\u202e"
    label = r'env="<i>prod\nx=y"'
    page.goto(link(pod, admin=True))
    for view in [".row", ".card"]:
        expect(page.locator(view)).to_contain_text(sentence)
        expect(page.locator(view)).to_contain_text(label)
    expect(page.get_by_role("group", name="Effects").locator("mark")).to_have_text(r"\u202e")
    assert not accessibility_faults(page)

    visit(page, "Audit")
    event = page.locator(".event").filter(has_text='"command"').first
    expect(event).to_contain_text(sentence + ' · {"command"')
    expect(event).to_contain_text(label)
    event.click()
    expect(page.locator(".timeline .call")).to_contain_text(sentence)
    expect(page.locator(".timeline .call")).to_contain_text(label)


def test_many_effects_and_long_labels_leave_the_arguments_in_sight(pod, page):
    command = "; ".join(f"echo > /{number}{'x' * 100}" for number in range(30))
    pod.ask("Bash", {"command": command}, labels={"note": "y" * 15_000})
    page.goto(link(pod))
    expect(page.get_by_role("group", name="Effects").locator("p").last).to_have_text("and 10 more")
    expect(page.get_by_role("heading", name="Arguments")).to_be_in_viewport()
    assert not is_too_wide(page)
