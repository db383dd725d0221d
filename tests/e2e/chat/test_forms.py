"""Approving for a while, changing a value, and answering several calls together."""

import json
import time
from dataclasses import replace

import pytest

from chat.google_chat import GoogleAddOn, GoogleChat
from chat.slack import Slack
from chat.slack_socket import SlackSocket
from support.pod import REMEMBER, Pod, policy
from support.sidecar import ALICE, BOB

STAND, CHANGE, SEVERAL = "Approve for a while…", "Change a value…", "Answer several…"
LET_STAND, REVIEW, CONFIRM = "Approve, and let it stand", "Review the change", "Approve with this change"
NEVER = {"name": "never-zero", "when": "has(args.replicas) && args.replicas == 0", "effect": "deny"}


@pytest.fixture
def pod(tmp_path_factory):
    with Pod(tmp_path_factory.mktemp("pod"), None, policy_text=policy(REMEMBER, NEVER)) as pod:
        yield pod.launch().listening()


def rewritten(message, old, new):
    """The message, as if its buttons sent something else."""
    buttons = json.dumps(message.view.buttons)
    assert old in buttons
    return replace(message, view=replace(message.view, buttons=json.loads(buttons.replace(old, new))))


def standing(world):
    return world.pod.call("ListStandingApprovals", "admin").standing_approvals


@pytest.mark.parametrize("kind", [Slack, SlackSocket, GoogleChat, GoogleAddOn])
def test_what_stands_is_what_the_form_showed_and_the_person_chose(world):
    once, approval, other = (world.ask(args={"namespace": name}) for name in ["a", "<!here> web", "db"])
    assert STAND not in world.card(world.ask("edit")).view.buttons
    world.click(once)
    world.card(once, "Approved by")

    world.click(approval, STAND)
    form = world.told(ALICE, '\n"scale in <!here> web"\n')
    assert f"Rule: similar\nTools: scale\nRequester: {ALICE}\nConversation: {approval.conversation}" in form.view.text
    assert (form.place, form.view.links) == (world.thread, [])
    assert list(form.view.inputs["For how long"].options) == ["1h", "15m", "5m"]
    world.submit(rewritten(form, approval.id, other.id), LET_STAND)
    world.told(ALICE, "not what that form showed")
    for entered, saying in [({"For at most": "0"}, "Choose how long"), ({"For how long": "7200"}, "")]:
        world.submit(form, LET_STAND, entered)
        world.told(ALICE, saying)
    assert not standing(world)
    assert not world.votes(approval) + world.votes(other)

    world.submit(form, LET_STAND, {"For how long": ["15m"], "For at most": ["3 more"]})
    assert world.told(ALICE, "").place == world.thread
    [one] = standing(world)
    assert (one.approval_id, one.calls, one.scope) == (approval.id, 3, ["scale in <!here> web"])
    assert 14 * 60 < one.expire_time.seconds - time.time() <= 15 * 60
    world.card(approval, "allowed to stand")


def test_a_change_shows_old_and_new_and_keeps_every_digit(world):
    old, new = 2**70 + 1, 2**71 + 1
    approval = world.ask("drop", {"replicas": 2, "spec": {"id": old, "keep": old}, "<b>": 1})
    world.click(approval, CHANGE)
    form = world.told(ALICE, "Change a value")
    assert list(form.view.inputs["Argument"].options) == ["replicas", "spec.id", "spec.keep"]
    for entered, saying in [
        ({}, "Type the new value"),
        ({"New value": "x" * 1301}, "at most 1300 bytes"),
        ({"New value": "PGPASSWORD=hunter2 psql"}, "holds a secret"),
        ({"Argument": "force:", "New value": "true"}, "Choose an argument"),
    ]:
        world.submit(form, REVIEW, entered)
        world.told(ALICE, saying)
    world.submit(form, REVIEW, {"New value": "&" * 1300})
    world.told(ALICE, "&" * 500)

    world.submit(form, REVIEW, {"New value": "0"})
    world.submit(world.told(ALICE, "change to replicas"), CONFIRM)
    world.told(ALICE, "never-zero")

    world.submit(form, REVIEW, {"Argument": ["spec.id"], "New value": str(new)})
    review = world.told(ALICE, "change to spec.id")
    assert f"Old\n{old}\nNew\n{new}" in review.view.text.replace("*", "")
    assert not world.votes(approval)
    world.submit(review, CONFIRM)
    world.told(ALICE, "")
    assert not world.card(approval, f"Changed into another call by {ALICE}").view.buttons
    changed = world.pod.get(world.pod.get(approval.id).changed_to_id)
    assert json.loads(changed.args_json) == {"replicas": 2, "spec": {"id": new, "keep": old}, "<b>": 1}
    assert f"approved so far by {ALICE}" in world.card(changed, "A person changed this call").view.text
    world.submit(review, CONFIRM)
    world.told(ALICE, "can no longer be changed")


def test_no_form_opens_or_answers_for_a_call_that_is_not_shown_whole(world):
    whole = world.ask(args={"namespace": "web"})
    withheld = world.ask(args={"namespace": "web", "text": "x" * 9000})
    world.click(whole, STAND)
    world.submit(rewritten(world.told(ALICE, "for a while"), whole.id, withheld.id), LET_STAND)
    world.told(ALICE, "only in the console")
    world.click(whole, CHANGE)
    world.submit(world.told(ALICE, "Change a value"), REVIEW, {"New value": "db"})
    world.submit(rewritten(world.told(ALICE, "this change"), whole.id, withheld.id), CONFIRM)
    world.told(ALICE, "only in the console")
    world.click(whole, SEVERAL)
    form = world.told(ALICE, "together")
    assert list(form.view.inputs["Calls"].options.values()) == [whole.id]
    world.submit(rewritten(form, whole.id, withheld.id), "Approve the chosen", {"Calls": withheld.id})
    world.told(ALICE, "only in the console")
    assert not world.votes(withheld)


def test_the_chosen_calls_are_answered_together_or_not_at_all(world):
    bobs = world.ask(subject=BOB)
    world.ask(place=world.service.new_thread())
    calls = [world.ask(args={"n": number, "text": "<&>" * 40}) for number in range(10)]
    world.click(calls[0], SEVERAL)
    form = world.told(ALICE, "more are waiting")
    choices = form.view.inputs["Calls"]
    assert (list(choices.options.values()), choices.initial) == ([one.id for one in [bobs, *calls[:9]]], [])
    for chosen, saying in [
        ([], "at least one"),
        (calls[9].id, "did not list"),
        ([calls[0].code, bobs.code], f"Only {BOB}"),
    ]:
        world.submit(form, "Approve the chosen", {"Calls": chosen})
        world.told(ALICE, saying)
    assert not any(map(world.votes, calls))

    for label, chosen in [("Approve the chosen", calls[:2]), ("Deny the chosen", calls[2:4])]:
        world.submit(form, label, {"Calls": [one.code for one in chosen]})
        world.told(ALICE, "")
    assert list(map(world.votes, calls)) == [[(ALICE, True)]] * 2 + [[(ALICE, False)]] * 2 + [[]] * 6

    # In a channel, the cards of its threads are out of sight.
    world.click(alone := world.ask(place=world.service.CHANNEL), SEVERAL)
    assert list(world.told(ALICE, "together").view.inputs["Calls"].options.values()) == [alone.id]
