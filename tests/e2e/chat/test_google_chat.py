"""Google's tokens, its people, and the app's account."""

import json
import time

import pytest

from chat.google_chat import CHAT, PROJECT, URL, GoogleAddOn, GoogleChat, GoogleChatAtUrl
from chat.google_keys import key
from support import jwt
from support.sidecar import ALICE


@pytest.fixture
def google(make_world):
    return make_world(GoogleChat).start()


@pytest.mark.parametrize("kind", [GoogleChat, GoogleChatAtUrl, GoogleAddOn])
def test_only_a_live_token_that_google_made_for_this_app_is_believed(world, kind):
    service, approval = world.service, world.ask()
    click, good = world.clicking(approval), service.token()
    tokens = [
        None,
        "a.b.c",
        f"{jwt.encode(jwt.header(good) | {'alg': 'none'})}.{good.split('.')[1]}.",
        jwt.with_claims(good, extra=1),
        service.token(key("account")),
        service.token(key("account"), kid="google"),
        service.token(exp=int(time.time()) - 1),
        service.token(exp=None),
        service.token(aud="999999999999"),
        service.token(aud=URL if kind is GoogleChat else PROJECT),
        service.token(iss="https://example.net"),
    ]
    if kind is not GoogleChat:
        tokens.append(service.token(email_verified=False))
        tokens.append(service.token(email="service-999999999999@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"))
    if kind is GoogleAddOn:
        tokens.append(service.token(email=CHAT))
    for token in tokens:
        assert service.deliver(click, token)[0] == 401
    assert not world.votes(approval)
    assert service.deliver(click, good)[0] == 200
    world.card(approval, "Approved by")


def test_a_new_key_of_googles_is_fetched(google):
    approval = google.ask()
    google.until("it had the keys", lambda: google.process.logged("fetched the issuer's keys"))
    google.service.keys = [key("next")]
    click = google.clicking(approval)
    google.until("it was believed", lambda: google.service.deliver(click, google.service.token())[0] == 200)
    google.card(approval, "Approved by")


@pytest.mark.parametrize("kind", [GoogleChat, GoogleAddOn])
def test_bots_and_people_of_other_domains_cannot_vote(world):
    approval, users = world.ask(), world.service.users
    member = dict(users[user := world.service.user(ALICE)])
    for changes, saying in [
        ({"type": "BOT"}, "Only people"),
        ({"isAnonymous": True}, "Only people"),
        ({"email": ""}, "Guests"),
        *(({"email": f"alice@{domain}"}, "Guests") for domain in ["example.net", "a.example.com", "example.com@a.net"]),
    ]:
        users[user] = member | changes
        world.click(approval, "Deny")
        world.told(ALICE, saying)
        world.reply("approve")
        world.told(ALICE, saying)
    assert not world.votes(approval)
    users[user] = member | {"email": "alice@EXAMPLE.com"}
    world.click(approval)
    world.card(approval, "Approved by")


def test_a_link_is_not_sent_where_the_event_names_nobody_to_show_it_to(google):
    approval = google.ask(args={"password": "hunter2"})
    click = google.clicking(approval, "Review in the console")
    google.send(click | {"user": click["user"] | {"name": ""}})
    google.until("it gave up", lambda: google.process.logged("cannot tell someone what became of their answer"))
    assert google.service.messages == [google.card(approval)]


@pytest.mark.parametrize("kind", [GoogleChat, GoogleAddOn])
def test_another_command_or_event_is_ignored(world):
    approval = world.ask()
    world.command("/other approve", place=world.thread)
    for event in [{"type": "ADDED_TO_SPACE"}, {"chat": {"addedToSpacePayload": {}}}, [], {"type": "CARD_CLICKED"}]:
        world.send(event)
    world.assert_unanswered(approval)
    assert not world.whispers()


def add_on_command(world, text, in_message, in_metadata):
    """A command in a card's thread, where its text alone would be taken for a reply."""
    event = world.service.reply(ALICE, world.thread, text)
    payload = event["chat"]["appCommandPayload"] = event["chat"].pop("messagePayload")
    if in_message:
        payload["message"]["slashCommand"] = {"commandId": in_message}
    if in_metadata:
        payload["appCommandMetadata"] = {"appCommandId": in_metadata}
    world.send(event)


@pytest.mark.parametrize("kind", [GoogleAddOn])
def test_the_command_decides_however_its_id_is_written(world):
    for n, ids in enumerate([(2.0, 2.0), (2.0, None), (None, 2.0), (2, None), ("2", None), ("2.0", None)]):
        approval = world.ask(args={"n": n})
        add_on_command(world, "confirmed", *ids)
        world.told(ALICE, f"Rejected scale ({approval.code})")
    approval = world.ask()
    add_on_command(world, "", 1.0, 1.0)
    world.told(ALICE, f"Approved scale ({approval.code})")


@pytest.mark.parametrize("kind", [GoogleAddOn])
def test_a_command_with_an_unreadable_id_is_no_reply(world):
    approval = world.ask()
    for ids in [(1.5, None), ("deny", None), (None, [2]), (None, None)]:
        add_on_command(world, "confirmed", *ids)
    world.assert_unanswered(approval)


def test_an_access_token_is_kept_until_it_is_refused(google):
    google.ask()
    google.ask(args={"n": 2})
    assert len(google.service.tokens) == 1
    google.service.tokens.clear()
    google.ask(args={"n": 3})


def test_a_card_that_cannot_be_read_back_is_known_by_its_name(google):
    approval = google.ask()
    google.kill()
    google.service.can_read = False
    google.pod.vote(approval.id)
    assert google.service.messages == [google.start().card(approval, "Approved by")]


@pytest.mark.parametrize("fault", ["another key", "not a key", "an unsafe address"])
def test_a_bad_key_file_stops_the_start_and_is_not_quoted(make_world, fault):
    world = make_world(GoogleChat)
    path = world.service.folder / "key.json"
    account = json.loads(path.read_text())
    changes, saying = {
        "another key": ({"private_key": key("google").pem.decode()}, "(invalid_grant): Bad signature on [REDACTED]"),
        "not a key": ({"private_key": [account["private_key"]]}, "not a service account's key"),
        "an unsafe address": ({"token_uri": account["token_uri"].replace("//", "//user@")}, "must be https"),
    }[fault]
    path.write_text(json.dumps(account | changes))
    assert world.launch().wait() == 2
    assert saying in world.process.output()


def test_the_log_keeps_what_google_said_of_an_error_but_no_token(make_world):
    world = make_world(GoogleChat).start(fallback=False)
    world.hold(place=world.service.CLOSED)
    [warning] = world.until("it was refused", lambda: world.process.logged("a card is not up to date"))
    assert warning["error"].endswith(r"403 Forbidden: This app is not a member.\nIt sent [REDACTED]")
