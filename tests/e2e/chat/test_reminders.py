"""Reminders, and word to those who may step in."""

import pytest

from support.pod import Pod, policy
from support.sidecar import ALICE, BOB, CAROL


@pytest.fixture
def pod(tmp_path_factory):
    asks = {"effect": "require_approval"}
    step_in = asks | {"name": "on-call", "tools": ["edit"], "quorum": {"instead": [BOB, CAROL], "after": "1s"}}
    again = asks | {"name": "again", "tools": ["scale"], "remind_every": "1s"}
    with Pod(tmp_path_factory.mktemp("pod"), None, policy_text=policy(step_in, again)) as pod:
        yield pod.launch().listening()


def test_each_is_sent_once_to_those_who_can_help_even_across_a_restart(world):
    service = world.service
    # Carol has no account in the chat.
    alice, bob = service.user(ALICE), service.user(BOB)
    stepping = world.ask("edit", place=service.CHANNEL)
    assert "Stand-ins may answer from" in world.card(stepping).view.text
    waiting = world.ask()
    lost = service.fail("post", "lost")

    [word] = world.until("stand-ins were told", lambda: world.reminders(stepping))
    assert (word.place, word.view.mentions) == (world.card(stepping).thread, [alice, bob])
    assert "Stand-ins may now answer" in word.view.text
    assert "may answer from" not in world.card(stepping, BOB).view.text
    first = world.until("it reminded", lambda: world.reminders(waiting))[0]
    assert (first.place, first.view.mentions) == (world.thread, [alice])
    assert lost.met
    assert [action for action, _ in service.requests].count("look up") == 3

    world.kill()
    sent = len(world.reminders(waiting))
    world.start().until("it reminded again", lambda: world.reminders(waiting)[sent:])
    texts = [reminder.view.text for reminder in world.reminders(waiting)]
    assert len(texts) == len(set(texts))

    # The card now starts a thread, and is still read in its channel.
    world.click(stepping, "Answer several…", email=BOB)
    assert world.told(BOB, "together").place == service.CHANNEL
    world.click(stepping, email=BOB)
    world.card(stepping, f"Approved by {BOB}")
    assert world.reminders(stepping) == [word]


def test_nobody_is_called_to_a_frozen_call_until_the_freeze_ends(idle):
    idle.pod.set_policy(
        policy({"name": "now", "effect": "require_approval", "quorum": {"instead": [BOB], "after": "0s"}})
    )
    approval = idle.hold("edit")
    freeze = idle.pod.freeze()
    idle.start().card(approval, "A freeze stops")
    idle.pod.thaw(freeze)
    idle.until("stand-ins were told", lambda: idle.reminders(approval))
    assert [action for action, _ in idle.service.requests if action in ["post", "update"]] == ["post", "update", "post"]
