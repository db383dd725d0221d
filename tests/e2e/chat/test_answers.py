"""Clicks, commands and typed replies."""

import math

import pytest

from chat.google_chat import GoogleAddOn, GoogleChat
from chat.slack import Slack
from chat.slack_socket import SlackSocket
from support.rpc import pb
from support.sidecar import ALICE, BOB

every_way = pytest.mark.parametrize("kind", [Slack, SlackSocket, GoogleChat, GoogleAddOn])


@every_way
def test_a_reply_answers_the_card_in_its_thread(world):
    other = world.ask(place=world.service.new_thread())
    approval = world.ask()
    for remark in ["ok", "approve?", "approve it but later"]:
        world.reply(remark)
    world.reply("approve", place=world.service.CHANNEL)
    world.reply("no, x < y & z")
    world.card(approval, "Rejected by")
    assert [vote.message for vote in world.pod.get(approval.id).votes] == ["no, x < y & z"]

    approval = world.ask(args={"n": 2})
    world.reply("Go ahead!")
    world.card(approval, f"Approved by {ALICE}")
    world.reply("stop")
    world.card(approval, "Rejected by")
    assert not world.votes(other)
    assert not world.whispers()


@pytest.mark.parametrize("kind", [SlackSocket, GoogleChat, GoogleAddOn])
def test_a_command_needs_a_code_only_where_several_calls_wait(world):
    first, second = world.ask(), world.ask(place=world.service.new_thread())
    world.command("/approve")
    world.told(ALICE, "Several calls are waiting")
    assert not world.votes(first) + world.votes(second)
    world.command(f"/approve {first.code.lower()}")
    world.told(ALICE, f"Approved scale ({first.code})")
    world.card(first, "Approved by")
    world.command("/approve")
    world.told(ALICE, f"Approved scale ({second.code})")
    world.command(f"/deny {first.code} too soon")
    world.told(ALICE, f"Rejected scale ({first.code})")
    world.card(first, "too soon")
    assert world.votes(second) == [(ALICE, True)]


@pytest.mark.parametrize("kind", [SlackSocket, GoogleChat])
def test_a_command_that_decides_nothing_says_why(world):
    approval = world.ask()
    for line, place, saying in [
        ("/approve all", None, "Write /approve alone"),
        ("/approve ZZ0000", None, "Nothing here is waiting"),
        (f"/approve {approval.code}", world.service.FALLBACK, "Nothing here is waiting"),
    ]:
        world.command(line, place=place)
        world.told(ALICE, saying)
    assert not world.votes(approval)


def test_a_reply_is_never_taken_for_the_latest_of_several(world):
    first, second = world.ask(), world.ask(args={"n": 2})
    world.reply("approve")
    assert world.told(ALICE, f'"approve {second.code}"').place == world.thread
    world.reply(f"approve {first.code}")
    world.card(first, "Approved by")
    assert not world.votes(second)


def test_a_card_in_the_configured_channel_is_answered_in_its_own_thread(world):
    first, second = world.ask(conversation="ticket-1"), world.ask(conversation="ticket-2")
    world.reply("approve", place=world.service.FALLBACK)
    world.reply("approve", place=world.card(second).thread)
    world.card(second, "Approved by")
    world.assert_unanswered(first)
    assert not world.whispers()


def test_a_reply_that_was_sent_before_the_card_appeared_approves_nothing(world):
    outage = world.service.fail("post", "limit", math.inf)
    approval = world.hold()
    world.until("it tried to post", lambda: outage.met)
    early = world.service.reply(ALICE, world.thread, "approve")
    outage.times = 0
    world.card(approval)
    world.send(early)
    world.told(ALICE, "have not been shown")
    assert not world.votes(approval)
    world.reply("approve")
    world.card(approval, "Approved by")


@every_way
def test_an_event_that_comes_again_cannot_approve_a_later_call(world):
    approval = world.ask()
    events = [world.clicking(approval), world.service.reply(ALICE, world.thread, "approve")]
    events.append(world.command("/approve"))
    world.told(ALICE, "Approved scale")
    world.run(approval)
    later = world.ask()
    for event in events:
        world.service.send(event, again=True)
    world.told(ALICE, "already been approved")
    world.told(ALICE, "already been approved")
    world.assert_unanswered(later)


def test_a_double_click_is_one_vote(world):
    approval = world.ask("drop")
    world.send(world.click(approval))
    world.card(approval, "approved so far")
    world.click(approval, "Deny", BOB)
    world.card(approval, f"Rejected by {BOB}")
    [given] = world.pod.audit(kinds=[pb.EVENT_KIND_APPROVAL_GIVEN])
    assert (given.actor, given.credential) == (ALICE, "approver")


def test_a_refused_click_tells_that_person_why(world):
    approval = world.ask()
    stale = world.clicking(approval)
    world.click(approval, email=BOB)
    assert world.told(BOB, f"Only {ALICE}, who asked for it").place == world.thread
    world.assert_unanswered(approval)
    world.send(stale)
    world.told(ALICE, "already been rejected")
    assert world.votes(approval) == [(ALICE, False)]
