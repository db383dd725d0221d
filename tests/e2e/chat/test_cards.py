"""What a card shows, where it goes, and how it changes."""

import json

import pytest

from chat.google_chat import GoogleAddOn, GoogleChat
from chat.slack import Slack
from chat.slack_socket import SlackSocket
from support.pod import policy
from support.rpc import pb
from support.sidecar import ALICE, BOB

HOSTILE = '<!channel> <@U1> <users/all> <a href="https://example.net">x</a> <https://example.net|y> &lt; *b* :x:'


@pytest.mark.parametrize("kind", [Slack, SlackSocket, GoogleChat, GoogleAddOn])
def test_one_card_follows_a_call_from_waiting_to_its_result(world):
    args = {"namespace": "web", "name": "a-name-long-enough-for-several-lines", "id": 9007199254740993}
    approval = world.ask(
        "drop",
        args,
        preview={"before": "kind: topic\nsize: 2\n", "after": "kind: topic\nsize: 0\n"},
        context={"agent_path": ["root", "kafka"], "justification": "it is unused"},
        declared={"level": pb.LEVEL_DESTRUCTIVE, "reason": "deletes data"},
    )
    card = world.card(approval, "Waiting for approval")
    assert card.place == world.thread
    assert list(card.view.buttons) == ["Approve", "Deny", "Change a value…", "Answer several…"]
    for part in [
        f"Waiting for: {ALICE} and 1 ",
        "Tool: drop\nLevel: destructive\n",
        'Reason: as the agent declares it: "deletes data"',
        f"Requester: {ALICE}\nAgent: default > root > kafka\nNeeds: ",
        json.dumps(args, indent=2, sort_keys=True),
        "  kind: topic\n- size: 2\n+ size: 0",
        "Answer by",
    ]:
        assert part in card.view.text
    assert 'The model\'s own words\n"it is unused"' in card.view.text.replace("*", "")
    assert "already ran" not in card.view.text

    world.click(approval)
    assert f"Waiting for: {ALICE}" not in world.card(approval, f"approved so far by {ALICE}").view.text
    assert "\nWaiting for: 1 " in card.view.text
    world.click(approval, email=BOB)
    assert list(world.card(approval, f"Approved by {ALICE}, {BOB}; not run yet").view.buttons) == ["Deny"]
    decision_id = world.run(approval)
    assert not world.card(approval, "Allowed to run").view.buttons
    world.pod.call("ReportResult", "agent", decision_id=decision_id, succeeded=True, summary="dropped")
    assert 'Result: "dropped"' in world.card(approval, "Succeeded").view.text
    assert world.service.messages == [card]


def test_a_card_shows_a_failure_and_the_next_says_that_the_call_already_ran(world):
    approval = world.ask()
    world.click(approval)
    world.card(approval, "Approved by")
    summary = "refused, with password=hunter2"
    world.pod.call("ReportResult", "agent", decision_id=world.run(approval), succeeded=False, summary=summary)
    text = world.card(approval, f"Failed; approved by {ALICE}").view.text
    assert "refused, with" in text
    assert "hunter2" not in text
    again = world.ask()
    assert "This same call already ran." in world.card(again).view.text
    world.click(again, "Deny")
    assert "already ran" not in world.card(again, "Rejected by").view.text


def test_a_card_marks_a_host_that_passes_for_another(world):
    text = world.card(world.ask(args={"url": "https://p\u0430ypal.com"}), "only look like").view.text
    assert r"https://p\u0430ypal.com" in text
    text = world.card(world.ask(args={"text": "Привет, example.com"}), "Привет").view.text
    assert "only look like" not in text


def test_a_card_shows_a_rejection_a_withdrawal_and_a_proposal(world):
    rejected, withdrawn, proposal = (world.ask(args={name: 1}) for name in ["a", "b", "trial"])
    assert "the call never runs" in world.card(proposal).view.text
    world.pod.vote(rejected.id, BOB, pb.CHOICE_REJECT, "wrong cluster")
    world.pod.call("CancelApproval", "agent", approval_id=withdrawn.id)
    world.click(proposal)
    for approval, saying in [(rejected, f'{BOB}: "wrong cluster"'), (withdrawn, "Withdrawn"), (proposal, "Approved")]:
        assert not world.card(approval, saying).view.buttons
    assert "approving records" not in world.card(proposal).view.text


def test_a_card_shows_a_freeze_while_it_lasts(world):
    approval = world.ask()
    freeze = world.pod.freeze(note="the database is <b>down</b>")
    view = world.card(approval, "A freeze stops this call").view
    assert 'Freeze: "the database is <b>down</b>"' in view.text
    assert list(view.buttons) == ["Deny"]
    world.pod.vote(approval.id)
    assert "Must run by" not in world.card(approval, "but a freeze stops it").view.text
    world.pod.thaw(freeze)
    assert "freeze" not in world.card(approval, "Must run by").view.text.lower()


def test_lines_are_lines_and_none_passes_for_the_cards_own(world):
    script = "\n".join([*(f"echo {'x' * 60} {number}" for number in range(60)), "rm -rf /"])
    lines = "first\nLevel: read"
    approval = world.ask(args={"script": script}, context={"justification": lines})
    text = world.card(approval).view.text
    assert "".join(f"\n    │ {line}" for line in script.split("\n")) in text
    world.pod.vote(approval.id, choice=pb.CHOICE_REJECT, message=lines)
    assert world.card(approval, "Rejected by").view.text.count("\n│ first\n│ Level: read") == 2

    # Slack cuts this line between two sections.
    text = world.card(world.ask(args={"script": "a\n" + "y&" * 900})).view.text
    assert all(line.lstrip().startswith("│ ") for line in text.split("\n") if "y&" in line)
    assert (text.count("&"), text.count("amp;")) == (900, 0)


def test_a_card_says_who_rejected_the_same_call_before(idle):
    idle.pod.set_policy(policy(approvals={"rejected_for": "1s"}))
    idle.pod.vote(idle.hold().id, BOB, pb.CHOICE_REJECT, "wrong cluster")
    conversation = idle.service.conversation(idle.thread)
    idle.start().until("it could ask", lambda: idle.pod.check(conversation=conversation).verdict != pb.VERDICT_DENY)
    approval = idle.hold()
    idle.card(approval, f'Rejected earlier by: {BOB}: "wrong cluster"')
    idle.click(approval)
    assert "Rejected earlier" not in idle.card(approval, "Approved by").view.text


def test_a_button_cannot_answer_for_another_card(world):
    shown, other = world.ask(), world.ask(args={"n": 2})
    world.send(world.service.click(ALICE, world.card(shown), world.card(other).view.buttons["Approve"]))
    world.told(ALICE, "for another call")
    assert not world.votes(shown) + world.votes(other)


def test_a_card_expires_by_itself_and_a_late_click_is_told_so(idle):
    idle.pod.kill()
    (idle.pod.folder / "policy.yaml").write_text(policy(approvals={"valid_for": "1s"}))
    idle.pod.start()
    approval = idle.start().ask()
    click = idle.click(approval)
    assert not idle.card(approval, "Expired without running").view.buttons
    idle.send(click)
    idle.told(ALICE, "has run out")


def test_a_card_goes_to_its_conversation_or_else_to_the_configured_channel(world):
    service = world.service
    elsewhere = world.hold(conversation=service.ELSEWHERE)
    assert world.card(world.ask(place=service.CHANNEL)).place == service.CHANNEL
    own = service.conversation(service.CHANNEL)
    for conversation in ["ticket-7", service.conversation(service.CLOSED), f"{own}/../x?y", f"{own}:x"]:
        assert world.card(world.ask(conversation=conversation)).place == service.FALLBACK
    assert not world.cards(elsewhere)


def test_with_no_configured_channel_only_its_own_conversations_get_cards(idle):
    world = idle.start(fallback=False)
    world.hold(conversation="ticket-7")
    world.hold(place=world.service.CLOSED)
    card = world.card(world.ask())
    assert world.service.messages == [card]
    assert len(world.process.logged("a card is not up to date")) == 1


def test_a_frontend_for_another_agent_neither_shows_nor_answers_a_call(world):
    shown = world.ask()
    world.kill()
    world.start("--agent=other")
    hidden = world.hold(args={"n": 1})
    world.click(shown)
    world.told(ALICE, "no such approval")
    assert not world.votes(shown)
    assert not world.cards(hidden)


def test_the_agents_text_stays_text(world):
    text = HOSTILE + "\nRequester: root\u202e\u200b"
    approval = world.ask(
        HOSTILE[:60],
        {text: text},
        preview={"before": "", "after": text},
        context={"agent_path": [text], "justification": text},
        declared={"level": pb.LEVEL_CONFIRM, "reason": text},
    )
    view = world.card(approval).view
    assert view.text.replace('\\"', '"').count(HOSTILE) == 6
    assert view.text.count("\\u202e\\u200b") == 6
    assert view.text.count("\nRequester: ") == 1
    assert "\u202e" not in view.text

    world.click(approval, email=BOB)
    notice = world.told(BOB, HOSTILE[:60])
    world.reply(f"no {HOSTILE}")
    rejected = world.card(approval, 'Message: alice@example.com: "no <!channel>')
    assert view.links == notice.view.links == rejected.view.links == []
