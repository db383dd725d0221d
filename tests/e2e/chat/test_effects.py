"""A call's effects and labels on a chat's card."""

import json

import pytest

from support.pod import Pod, policy
from support.sidecar import ALICE


@pytest.fixture
def pod(tmp_path_factory):
    text = policy(tools={tool: {"level": "confirm", "shell": "command"} for tool in ["Bash", "restart", "drop"]})
    with Pod(tmp_path_factory.mktemp("pod"), None, policy_text=text) as pod:
        yield pod.launch().listening()


def test_effects_come_before_the_arguments_and_stay_text(world):
    command = "./deploy.sh > '/etc/<!here><b>p\u0430ypal\u202e'"
    approval = world.ask("Bash", {"command": command}, labels={"env": "<b>prod\nLevel: read"})
    view = world.card(approval).view
    before, _ = view.text.split('"command"')
    assert "It would " in before
    assert "run ./deploy.sh" in before
    assert r"write /etc/<!here><b>p\u0430ypal\u202e" in before
    assert r'Labels: env="<b>prod\nLevel: read"' in before
    assert "Approve" in view.buttons


def test_a_lookalike_in_a_label_is_warned_of(world):
    approval = world.ask("Bash", {"command": "./x"}, labels={"host": "p\u0430ypal.com"})
    assert "only look like" in world.card(approval).view.text


def test_effects_and_labels_take_no_room_from_the_arguments(world):
    command = "; ".join(f"./x > '/{number}{'&' * 45}'" for number in range(30))
    approval = world.ask("Bash", {"command": command}, labels={"note": "&" * 195})
    view = world.card(approval).view
    assert "Approve" in view.buttons
    assert json.dumps(command) in view.text.replace("\n", "")
    assert "\nand more\n" in view.text

    world.click(approval)
    world.card(approval, "Approved by")
    allowed = world.pod.check("Bash", {"command": command}, conversation=approval.conversation, labels=approval.labels)
    world.pod.call("ReportResult", "agent", decision_id=allowed.decision_id, succeeded=True, summary="&" * 16_000)
    world.card(approval, "Succeeded")


def test_the_heaviest_card_has_room_for_a_vote_and_a_freeze(world):
    command = "; ".join(f"./x > '/{number}{'x' * 45}'" for number in range(30))
    args = {"command": command, "text": "x" * 5900}
    approval = world.ask("drop", args, labels={"note": "x" * 990})
    assert "Approve" in world.card(approval).view.buttons
    world.pod.vote(approval.id, ALICE, message="x" * 1000)
    world.card(approval, "approved so far")
    world.pod.freeze(note="x" * 1000)
    world.card(approval, "A freeze stops")


def test_a_card_that_cuts_the_labels_has_no_approve(world):
    approval = world.ask("Bash", {"command": "./x"}, labels={"a": "x" * 15_000, "env": "prod"})
    view = world.card(approval, "is too long").view
    assert "Approve" not in view.buttons
    assert "It would run ./x" in view.text


def test_the_effects_of_a_call_that_holds_a_secret_are_withheld(world):
    approval = world.ask("Bash", {"command": "echo > /etc/a//hunter2", "password": "a//hunter2"})
    assert approval.effects
    assert "It would" not in world.card(approval, "holds a secret").view.text
    assert "hunter2" not in repr(world.service.messages)
