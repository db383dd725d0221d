"""Calls that a chat cannot show whole."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.rpc import pb, status_of
from support.sidecar import ALICE

CONSOLE = "Review in the console"


def forged_approval(world, approval):
    """A click on a button that the card does not have."""
    card = world.card(approval)
    button = json.loads(json.dumps(card.view.buttons["Deny"]).replace("sayso_deny", "sayso_approve"))
    return world.service.click(ALICE, card, button)


@pytest.mark.parametrize(
    ("why", "fields"),
    [
        ("is too long", {"args": {"text": "x" * 9000 + "hunter2"}}),
        ("holds a secret", {"args": {"password": "hunter2"}, "context": {"justification": "I will set hunter2"}}),
    ],
    ids=["long", "secret"],
)
def test_it_is_approved_only_in_the_console_by_a_link_that_works_once(world, why, fields):
    approval = world.ask(**fields)
    view = world.card(approval, why).view
    assert list(view.buttons) == [CONSOLE, "Deny"]
    assert not view.links

    world.reply(f"approve {approval.code}")
    world.told(ALICE, "have not been shown")
    world.send(forged_approval(world, approval))
    world.told(ALICE, "only in the console")
    assert not world.votes(approval)

    world.click(approval, CONSOLE)
    [url] = world.told(ALICE, "only in the console").view.links
    link = dict(parse_qsl(urlsplit(url).fragment))
    assert link["approval"] == approval.id
    world.service.secrets.append(link["link"])

    def open_link():
        return world.pod.call("OpenConsoleSession", "agent", link=link["link"])

    world.pod.tokens["session"] = open_link().session
    assert status_of(open_link) == "UNAUTHENTICATED"
    caller = world.pod.call("GetCaller", "session")
    assert (caller.subject, caller.admin) == (ALICE, False)
    items = [{"approval_id": approval.id, "choice": pb.CHOICE_APPROVE}]
    world.pod.call("RecordApproval", "session", decisions={"items": items})
    world.card(approval, f"Approved by {ALICE}")
    world.click(approval, "Deny")
    world.card(approval, "Rejected by")
    assert "hunter2" not in view.text + repr(world.service.messages) + world.process.output()


def test_the_forged_click_would_approve_a_call_that_is_shown_whole(world):
    approval = world.ask()
    world.send(forged_approval(world, approval))
    world.card(approval, "Approved by")


def test_a_secret_outside_the_arguments_is_not_shown(world):
    in_preview = world.ask(preview={"before": "password: hunter2", "after": ""})
    assert list(world.card(in_preview, "holds a secret").view.buttons) == [CONSOLE, "Deny"]
    for number, prose in enumerate(["use password=hunter2", 'send {"password": "hunter2"} to it']):
        declared = {"level": pb.LEVEL_CONFIRM, "reason": prose}
        approval = world.ask(args={"n": number}, context={"justification": prose}, declared=declared)
        assert world.card(approval).view.text.count(prose[:4]) == 2
    assert "hunter2" not in repr(world.service.messages)


def test_a_secret_inside_a_command_is_not_shown_and_the_command_is(world):
    command = "PGPASSWORD=hunter2 psql -h db"
    view = world.card(world.ask(args={"command": command}, preview={"after": command}), "holds a secret").view
    assert "PGPASSWORD=[REDACTED] psql -h db" in view.text
    assert list(view.buttons) == [CONSOLE, "Deny"]
    assert "hunter2" not in repr(world.service.messages)


def test_at_any_size_a_card_is_within_the_limits_and_has_approve_only_if_it_is_whole(world):
    fillers = ["x", "&", '"', "語", "🚀"]
    sizes = [1400, 1850, 2450, 3700, 7500, 200_000]
    calls = [(filler * size, world.hold(args={"text": filler * size})) for filler in fillers for size in sizes]
    whole = set()
    for text, approval in calls:
        view = world.card(approval).view
        is_whole = json.dumps(text, ensure_ascii=False) in view.text.replace("\n", "")
        assert ("Approve" in view.buttons) == is_whole
        whole.add((text[0], is_whole))
    assert len(whole) == 2 * len(fillers)

    # The heaviest still has room for its result.
    heaviest = calls[len(sizes)][1]
    world.click(heaviest)
    world.card(heaviest, "Approved by")
    world.pod.call("ReportResult", "agent", decision_id=world.run(heaviest), succeeded=True, summary="&" * 16_000)
    assert "&" * 1400 in world.card(heaviest, "Succeeded").view.text.replace("\n", "")
