"""One-time links, and what each token's link opens."""

import json
import secrets

import pytest

from console.browser import api, button, expect, link, origin, sessions, visit
from support.process import environment, eventually, run
from support.sidecar import ALICE, BOB, SAYSO

ADMIN_CALLS = ["StreamAudit", "ListFreezes", "CreateFreeze", "PreviewFreeze", "DeleteFreeze", "GetPolicy", "GetStatus"]


def test_a_link_works_once_and_leaves_no_secret_in_the_address_or_a_cookie(pod, open_page):
    url, page, thief = link(pod, approval=pod.ask()), open_page(), open_page()
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    expect(page.locator(".who")).to_have_text(ALICE)
    assert "link" not in page.evaluate("location.href")
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    assert all(one.startswith(origin(pod)) and "session_" not in one for one in requested)
    page.reload()
    expect(button(page, "Approve")).to_be_visible()

    thief.goto(url)
    expect(thief.get_by_role("alert")).to_contain_text("link")
    expect(thief.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
    assert sessions(thief) == []


def test_an_approvers_link_opens_one_inbox_even_for_an_admin(pod, page):
    pod.ask(args={"whose": "mine"})
    others = pod.ask(subject=BOB)
    page.goto(link(pod, approval=others))
    expect(page.get_by_text("This call waits for other people's answers")).to_be_visible()
    expect(page.locator(".row")).to_contain_text(["mine"])
    expect(page.get_by_role("link", name="Audit")).to_have_count(0)
    [token] = sessions(page)
    assert {api(pod, name, token=token)[0] for name in ADMIN_CALLS} == {403}
    assert {api(pod, name, {"seconds": 60}, token)[0] for name in ["decisions", "report"]} == {403}
    assert api(pod, "RecordApproval", {"subject": BOB, "reject_all": {"conversation": "thread"}}, token)[0] == 403


def test_an_admins_link_sees_every_approval_and_cannot_vote(pod, page):
    pod.ask()
    pod.ask(subject=BOB)
    page.goto(link(pod, None))
    expect(page.locator(".row")).to_have_count(2)
    expect(page.locator(".actions")).to_contain_text("cannot vote")
    expect(page.locator(".card").get_by_role("button")).to_have_text(["Next (1 waiting)"])
    answer = {"subject": ALICE, "reject_all": {"conversation": "thread"}}
    assert api(pod, "RecordApproval", answer, *sessions(page))[0] == 403


def test_a_persons_own_link_opens_what_their_role_does(pod, page):
    token = pod.folder / f"tokens/person.{BOB}.token"
    token.write_text(secrets.token_hex(32))
    env = environment(pod.folder, SAYSO_ADDRESS=pod.addresses["grpc"], SAYSO_TOKEN_FILE=token)
    page.goto(eventually("the token", lambda: run([SAYSO, "console"], env, check=False).stdout).strip())
    expect(page.locator(".who")).to_have_text(BOB)
    visit(page, "Policy")
    expect(page.get_by_role("group", name="Tools")).to_contain_text("scale")


def test_the_commands_double_link_opens_both_and_signing_out_ends_both(pod, page):
    (pod.folder / "state/tokens").symlink_to(pod.folder / "tokens")
    argv = [SAYSO, "--json", "console", "--admin", f"--subject={ALICE}", f"--state-dir={pod.folder}/state"]
    pod.ask()
    page.goto(json.loads(run(argv, environment(pod.folder)).stdout)["url"])
    expect(button(page, "Approve")).to_be_visible()
    visit(page, "Audit")
    expect(page.locator(".event", has_text="Signed in")).to_have_count(2)
    tokens = sessions(page)
    button(page, "Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
    assert sessions(page) == []
    assert [api(pod, "GetCaller", token=token)[0] for token in tokens] == [401, 401]


def test_a_new_link_replaces_the_tabs_sessions_and_an_ended_one_signs_out(pod, page):
    pod.ask()
    page.goto(link(pod, admin=True))
    expect(button(page, "Approve")).to_be_visible()
    old = sessions(page)
    page.evaluate("url => location.assign(url)", link(pod, BOB))
    expect(page.locator(".who")).to_have_text(BOB)
    expect(page.get_by_role("link", name="Audit")).to_have_count(0)
    assert [api(pod, "GetCaller", token=token)[0] for token in old] == [401, 401]

    assert api(pod, "CloseConsoleSession", {}, *sessions(page))[0] == 200
    expect(page.get_by_role("alert")).to_contain_text("session has ended")
    assert sessions(page) == []


def test_a_new_tab_is_signed_in_until_any_tab_signs_out(pod, page):
    pod.ask(args={"n": 0})
    second = pod.ask(args={"n": 1})
    page.goto(link(pod))
    with page.context.expect_page() as opened:
        page.locator(f".row[href*={second}]").click(button="middle")
    tab = opened.value
    expect(tab.get_by_role("group", name="Arguments")).to_have_text('{"n":1}')
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    button(tab, "Sign out").click()
    for one in [tab, page]:
        expect(one.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
        assert sessions(one) == []


def test_another_port_is_given_no_session(pod, start_pod, page):
    page.goto(link(pod))
    expect(page.locator(".who")).to_have_text(ALICE)
    other, sent = page.context.new_page(), []
    other.on("request", lambda request: sent.append(request.headers.get("authorization")))
    other.goto(origin(start_pod()))
    expect(other.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
    assert set(sent) == {None}


@pytest.mark.parametrize("where", ["the same tab", "another tab"])
def test_a_shared_address_survives_signing_in(pod, page, where):
    pod.ask(args={"n": 0})
    page.goto(f"{origin(pod)}/#approval={pod.ask(args={'n': 1})}")
    expect(page.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
    (page if where == "the same tab" else page.context.new_page()).goto(link(pod))
    expect(page.get_by_role("group", name="Arguments")).to_have_text('{"n":1}')
