"""Rate limits, outages, lost answers and restarts."""

import math

import pytest

from support.rpc import pb
from support.sidecar import ALICE


@pytest.mark.parametrize("fault", ["error", "lost"])
def test_a_fault_of_the_service_loses_nothing_and_posts_no_second_card(world, fault):
    faults = [world.service.fail(action, fault) for action in ["post", "update"]]
    approval = world.ask()
    world.click(approval)
    world.card(approval, "Approved by")
    later = world.ask(args={"n": 2})
    assert all(fault.met for fault in faults)
    assert world.service.messages == [world.card(approval), world.card(later)]


def test_it_posts_one_card_after_the_pause_that_a_rate_limit_asks_for(world):
    limit = world.service.fail("post", "limit")
    world.ask()
    [limited] = limit.met
    assert all(time >= limited + limit.retry_after for _, time in world.service.requests if time > limited)


def test_after_an_outage_a_card_shows_the_present_and_a_closed_call_gets_none(world):
    shown = world.ask()
    outages = [world.service.fail(action, "down", math.inf) for action in ["find", "post", "update"]]
    missed, waiting = world.hold(args={"n": 1}), world.hold(args={"n": 2})
    world.until("it tried to post", lambda: outages[1].met)
    world.pod.call("CancelApproval", "agent", approval_id=missed.id)
    world.click(shown)
    world.until("the click was recorded", lambda: world.votes(shown))
    world.run(shown)
    world.service.faults.clear()
    assert world.service.messages == [world.card(shown, "Allowed to run"), world.card(waiting, "Waiting")]
    world.ask(args={"n": 3})
    assert not world.cards(missed)


def test_a_private_message_is_tried_again(world):
    world.service.fail("whisper", "down")
    world.click(world.ask(subject="bob@example.com"))
    world.told(ALICE, "Only bob@example.com")


def test_a_restart_finds_its_cards_again(world):
    service = world.service
    waiting = [world.ask(args={"n": number}) for number in range(3)]
    others = [world.ask(conversation="ticket-1"), world.ask(place=service.CLOSED), world.ask(place=service.CHANNEL)]
    world.process.child.terminate()
    assert world.process.wait() == 0
    for approval in others:
        world.pod.vote(approval.id, choice=pb.CHOICE_REJECT)
    new = world.hold(args={"n": 3})
    typed = service.reply(ALICE, world.thread, f"approve {waiting[2].code}")

    # The reply arrives before its card has been found.
    service.fail("find", "down")
    world.start().send(typed)
    world.card(waiting[2], "Approved by")
    world.card(new)
    for approval in others:
        world.card(approval, "Rejected by")
    assert len(service.messages) == 7
    # A card that is up to date is left alone.
    assert [action for action, _ in service.requests].count("update") == 4


def test_a_card_for_a_thread_that_is_gone_is_found_and_answered_where_it_landed(world):
    world.service.threads.remove(world.thread)
    approval = world.ask()
    card = world.card(approval)
    assert card.place == world.service.CHANNEL
    world.kill()
    world.start().reply("approve", place=card.thread)
    assert world.service.messages == [world.card(approval, "Approved by")]


def test_looking_for_old_cards_does_not_hold_up_a_new_one(idle):
    idle.pod.vote(idle.hold().id, choice=pb.CHOICE_REJECT)
    limit = idle.service.fail("find", "limit", math.inf, retry_after=600)
    idle.start().until("it looked", lambda: limit.met)
    idle.ask(args={"n": 2})
    assert len(limit.met) == 1


def test_a_click_outlives_a_restart_of_the_sidecar(world):
    approval = world.ask()
    world.pod.kill()
    world.click(approval)
    world.until("it missed the sidecar", lambda: world.process.logged("waiting for the sidecar"))
    world.pod.start()
    later = world.ask(args={"n": 2})
    assert world.service.messages == [world.card(approval, "Approved by"), world.card(later)]


def test_it_waits_for_a_sidecar_that_starts_later(idle):
    approval = idle.hold()
    idle.pod.kill()
    idle.launch()
    idle.until("it missed the sidecar", lambda: idle.process.logged("waiting for the sidecar"))
    idle.pod.start()
    idle.ready().card(approval)


def test_it_listens_beyond_loopback_only_behind_a_proxy(idle):
    process = idle.launch("--listen=0.0.0.0:0")
    assert process.wait() == 2
    assert "--behind-proxy" in process.output()
