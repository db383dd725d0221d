"""A card says whom it waits for, and offers each reader only what would count."""

import re

from console.browser import approve_button, button, expect, link
from support.pod import policy
from support.rpc import pb
from support.sidecar import ALICE, BOB, CAROL

SEAN = "sean.o'neil@example.com"


def rule(tool, **fields):
    return {"name": tool, "tools": [tool], "effect": "require_approval"} | fields


def test_each_vote_updates_who_is_needed_and_is_not_offered_again(start_pod, page):
    pod = start_pod(policy(roles={"admin": [SEAN, BOB, CAROL]}))
    page.goto(link(pod, SEAN, approval=pod.ask("drop", subject=BOB)))
    awaited = page.locator(".awaited")
    expect(awaited).to_contain_text(re.compile(f"Waiting for {BOB}, and 1 .*Who can help: {CAROL}"))
    expect(page).to_have_title("(1) Sayso")
    button(page, "Approve").click()
    expect(awaited).to_have_text(f"Waiting for {BOB}.")
    expect(page.locator(".remark")).to_have_text("You have approved it.")
    expect(approve_button(page)).to_have_count(0)
    expect(page).to_have_title("Sayso")


def test_a_vote_that_cannot_count_is_neither_offered_nor_counted(start_pod, page):
    pod = start_pod(policy(rule("get", quorum={"requester": False, "others": 1})))
    own, third = pod.ask("get"), pod.ask("drop", subject=BOB)
    pod.vote(third, CAROL)
    page.goto(link(pod, approval=own))
    expect(page.locator(".remark")).to_have_text(pod.vote(own).message)
    expect(approve_button(page)).to_have_count(0)
    page.keyboard.press("j")
    expect(page.locator(".remark")).to_have_text(f"Your vote is not needed: it waits only for {BOB}.")
    expect(approve_button(page)).to_have_count(0)
    expect(page.locator(".row .chip")).to_have_text(["for others"] * 2)
    expect(page).to_have_title("Sayso")


def test_someone_whose_role_is_too_low_is_told_so(start_pod, page):
    pod = start_pod(policy(roles={"default": "viewer", "admin": [ALICE, BOB]}))
    page.goto(link(pod, CAROL, approval=pod.ask("drop")))
    expect(page.locator(".card")).to_contain_text("Your role, viewer, is too low")


def test_a_freeze_shows_with_its_note_and_stops_the_countdown(pod, page):
    page.goto(link(pod, approval=pod.ask()))
    card, standing = page.locator(".card"), page.locator(".standing")
    expect(approve_button(page)).to_be_visible()
    freeze = pod.freeze(note="the sale is on")
    expect(card).to_contain_text(re.compile("A freeze stops this call.*the sale is on"))
    expect(page.locator(".row")).to_contain_text("frozen")
    button(page, "Approve").click()
    expect(standing).to_have_text(f"Approved by {ALICE}, but a freeze stops it")
    pod.thaw(freeze)
    expect(standing).to_contain_text("to run")
    expect(card).not_to_contain_text("freeze")


def test_a_stand_in_hears_of_a_call_and_of_its_reminders(start_pod, page):
    pod = start_pod(
        policy(rule("edit", quorum={"instead": [BOB], "after": "1s"}, remind_every="1s", pending_for="90s"))
    )
    page.goto(link(pod, BOB))
    pod.ask("edit")
    expect(page.locator(".row")).to_contain_text(re.compile("stand-in wanted.*reminder"))
    expect(page.locator(".awaited")).to_contain_text(re.compile(f"A stand-in may now answer for {ALICE}.*reminder"))
    button(page, "Approve").click()
    expect(page.locator(".standing")).to_contain_text(f"Approved by {BOB}")


def test_a_call_that_was_rejected_before_says_by_whom_and_why(start_pod, page):
    pod = start_pod(policy(approvals={"rejected_for": "1s"}))
    pod.vote(pod.ask(), BOB, pb.CHOICE_REJECT, "not in the sale")
    pod.process.until("it asked again", lambda: pod.check().verdict == pb.VERDICT_APPROVAL_REQUIRED)
    page.goto(link(pod))
    expect(page.locator(".card .note")).to_contain_text(re.compile(f"rejected by {BOB}.*not in the sale"))
