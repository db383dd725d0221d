"""Replies and commands mean the same whatever the chat's clock says."""

import math
import time

import pytest

from chat.google_chat import GoogleChat
from chat.slack import Slack
from chat.slack_socket import SlackSocket
from support.sidecar import ALICE

# Slack over HTTP refuses a signature that is five minutes off, so it gets the smaller skew.
SKEWS = [(Slack, -200), (Slack, 200), (SlackSocket, -7200), (SlackSocket, 7200), (GoogleChat, -20), (GoogleChat, 20)]
pytestmark = pytest.mark.parametrize(("kind", "skew"), SKEWS)


@pytest.fixture
def world(idle, skew):
    idle.service.skew = skew
    return idle.start()


def restart(world):
    world.kill()
    world.start()


def test_words_that_follow_a_card_answer_it(world):
    approval = world.ask()
    world.reply("approve")
    world.card(approval, "Approved by")
    world.reply("stop")
    world.card(approval, "Rejected by")

    approval = world.ask(args={"n": 2})
    world.command("/approve")
    world.card(approval, "Approved by")
    approval = world.ask(args={"n": 3})
    world.command("/deny")
    world.card(approval, "Rejected by")


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
def test_words_from_before_a_call_do_not_answer_it(world, restarts):
    early = [world.service.reply(ALICE, world.thread, text) for text in ["approve", "no"]]
    approval = world.ask()
    if restarts:
        restart(world)
    for event in early:
        world.send(event)
    world.click(approval, email="bob@example.com")
    world.told("bob@example.com", "Only")
    assert not world.votes(approval)
    world.reply("approve")
    world.card(approval, "Approved by")


def test_words_that_were_sent_while_the_frontend_was_down_answer_the_cards_before_them(world):
    other_thread = world.service.new_thread()
    wanted, unwanted = world.ask(), world.ask(place=other_thread)
    world.kill()
    events = [world.service.reply(ALICE, world.thread, "approve"), world.service.reply(ALICE, other_thread, "no")]
    later = [world.hold(args={"n": 2}), world.hold(args={"n": 2}, place=other_thread)]
    world.start()
    for event in events:
        world.send(event)
    world.card(wanted, "Approved by")
    world.card(unwanted, "Rejected by")
    for approval in later:
        world.assert_unanswered(approval)
    assert len(world.service.cards()) == 4


def test_an_ambiguous_reply_stays_so_and_a_later_one_is_not(world):
    first, second = world.ask(), world.ask(args={"n": 2})
    ambiguous = world.service.reply(ALICE, world.thread, "approve")
    world.click(first)
    world.card(first, "Approved by")
    world.send(ambiguous)
    world.told(ALICE, f'"approve {second.code}"')
    # For as long as a card took to post, a call that has just been answered may still count as waiting.
    time.sleep(1)
    world.reply("approve")
    world.card(second, "Approved by")


def test_while_a_card_cannot_be_posted_no_stops_its_call_and_approve_does_not_run_it(world):
    outage = world.service.fail("post", "limit", math.inf)
    approval = world.hold()
    world.until("it tried to post", lambda: outage.met)
    world.reply("approve")
    world.told(ALICE, "have not been shown")
    world.reply("no")
    assert world.until("a vote was recorded", lambda: world.votes(approval)) == [(ALICE, False)]
