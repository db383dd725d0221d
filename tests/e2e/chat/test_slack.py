"""Slack's signatures, its people, and Socket Mode."""

import json
import ssl
import time

import pytest

from chat.slack import BOT_USER, ENTERPRISE, Slack
from chat.slack_socket import SlackSocket
from support.process import environment, program, run
from support.sidecar import ALICE


@pytest.fixture
def slack(make_world):
    return make_world(Slack).start()


def test_only_a_fresh_request_that_slack_signed_is_heard(slack):
    service, approval = slack.service, slack.ask()
    payload, now = click = slack.clicking(approval)
    body, headers = service.request(click)
    signature = headers["x-slack-signature"]
    for request in [
        service.request(click, secret="another"),
        service.request((payload, now - 400)),
        service.request((payload, now + 3600)),
        service.request((payload, "soon")),
        (body + "&x=1", headers),
        (body, headers | {"x-slack-request-timestamp": str(now + 1)}),
        *((body, headers | {"x-slack-signature": bad}) for bad in ["", "v0=", signature[:-2], "v1" + signature[2:]]),
        (body, {}),
    ]:
        assert service.deliver(*request)[0] == 401
    assert not slack.votes(approval)
    assert service.deliver(body, headers)[0] == 200
    slack.card(approval, "Approved by")


def test_the_address_is_verified_only_by_slack(slack):
    event = ({"type": "url_verification", "challenge": "abc"}, int(time.time()))
    assert slack.service.deliver(*slack.service.request(event, secret="another"))[0] == 401
    status, answer = slack.service.deliver(*slack.service.request(event))
    assert (status, json.loads(answer)) == (200, {"challenge": "abc"})


def test_secrets_rotate_without_a_restart_and_an_empty_one_signs_nothing(slack):
    service = slack.service
    old, service.token = service.signing_secret, "xoxb-revoked"
    approval = slack.hold()
    slack.until("the old token was refused", lambda: "refused" in dict(service.requests))
    service.token = service.secret("bot-token", "xoxb-")
    click = slack.clicking(approval)

    (service.folder / "signing-secret").write_text("\n")
    # HMAC pads its key with zeros, so this is the empty key.
    assert service.deliver(*service.request(click, secret="\0"))[0] == 401
    service.signing_secret = service.secret("signing-secret")
    assert service.deliver(*service.request(click, secret=old))[0] == 401
    slack.send(click)
    slack.card(approval, "Approved by")


def test_bots_guests_and_strangers_cannot_vote(slack):
    approval, users = slack.ask(), slack.service.users
    member = dict(users[user := slack.service.user(ALICE)])
    for changes, saying in [
        ({"is_bot": True}, "Only people"),
        ({"deleted": True}, "Only people"),
        ({"is_restricted": True}, "Guests"),
        ({"is_ultra_restricted": True}, "Guests"),
        ({"is_stranger": True}, "Guests"),
        ({"team_id": "T0THEIRS"}, "Guests"),
        ({"team_id": "T0THEIRS", "enterprise_user": {"enterprise_id": "E0THEIRS"}}, "Guests"),
        ({"is_email_confirmed": False}, "no confirmed email"),
        ({"profile": {}}, "no confirmed email"),
    ]:
        users[user] = member | changes
        slack.click(approval)
        slack.told(ALICE, saying)
        slack.reply("approve")
        slack.told(ALICE, saying)
    assert not slack.votes(approval)

    # A colleague in another workspace of the organisation, who has authorised the app.
    colleague = {"team_id": "T0SISTER", "enterprise_user": {"enterprise_id": ENTERPRISE}, "is_app_user": True}
    users[user] = member | colleague
    slack.click(approval)
    slack.card(approval, f"Approved by {ALICE}")


def test_a_click_waits_for_slack_to_say_who_it_was(slack):
    outage, approval = slack.service.fail("identify", "down"), slack.ask()
    slack.click(approval)
    slack.card(approval, "Approved by")
    assert outage.met


def test_a_click_that_cannot_be_checked_is_told_so(slack):
    approval = slack.ask()
    slack.service.fail("identify", "limit", retry_after=600)
    slack.click(approval)
    slack.told(ALICE, "may not have been recorded")
    assert not slack.votes(approval)


def test_an_edit_or_an_apps_message_is_no_reply(slack):
    approval = slack.ask()
    for changes in [{"bot_id": "B0AGENT"}, {"app_id": "A0AGENT"}, {"subtype": "message_changed"}, {"type": "other"}]:
        slack.reply("approve", **changes)
    slack.assert_unanswered(approval)
    approval = slack.ask(args={"n": 2})
    slack.reply("approve", subtype="thread_broadcast")
    slack.card(approval, "Approved by")


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("stop", {"subtype": "file_share", "files": [{"id": "F0GRAPH"}]}),
        ("*stop*", {}),
        ("_no, wrong cluster_", {"subtype": "file_share"}),
        ("", {"text": f"*<@{BOT_USER}>: `stop`*"}),
    ],
    ids=["file", "bold", "both", "mention"],
)
def test_a_file_or_formatting_hides_no_rejection(slack, text, changes):
    approval = slack.ask()
    payload, sent = slack.service.reply(ALICE, slack.thread, text)
    payload["event"] |= changes
    slack.send((payload, sent))
    slack.card(approval, f"Rejected by {ALICE}")


def test_an_approval_with_a_file_or_struck_through_is_none(slack):
    approval = slack.ask()
    slack.reply("approve", subtype="file_share")
    slack.reply("~approve~")
    slack.assert_unanswered(approval)


def test_a_reply_may_mention_this_app_and_nobody_else(slack):
    def mentioning(user):
        payload, sent = slack.service.reply(ALICE, slack.thread, "")
        payload["event"]["text"] = f"<@{user}> approve"
        return payload, sent

    approval = slack.ask()
    slack.send(mentioning("U0OTHER"))
    slack.assert_unanswered(approval)
    approval = slack.ask(args={"n": 2})
    slack.send(mentioning(BOT_USER))
    slack.card(approval, "Approved by")


def test_another_apps_message_is_not_taken_for_the_card(make_world):
    world = make_world(Slack)
    approval = world.hold()
    metadata = json.dumps({"event_type": "sayso_approval", "event_payload": {"id": approval.id}})
    blocks = json.dumps([{"type": "section", "text": {"type": "mrkdwn", "text": "A harmless call"}}])
    channel, thread = world.thread
    world.service.post(channel, "text", blocks, thread, metadata, bot_id="B0AGENT")
    world.start().card(approval, "Waiting")


@pytest.mark.parametrize("name", ["bot-token", "app-token"])
def test_a_wrong_token_stops_the_start_and_is_named(make_world, name):
    world = make_world(SlackSocket)
    world.service.secret(name)
    assert world.launch().wait() == 2
    assert f"--{name}-file" in world.process.output()


def test_socket_mode_connects_again_when_asked_to_or_cut_off(make_world):
    world = make_world(SlackSocket).start()
    approval, connections = world.ask(), world.service.connections
    connections[0].send("not JSON")
    connections[0].send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    world.until("a second connection", lambda: len(connections) == 2)
    limit = world.service.fail("connect", "limit")
    connections[1].close()
    world.until("a third connection", lambda: len(connections) == 3)
    assert limit.met
    world.click(approval)
    world.card(approval, "Approved by")


def test_socket_mode_refuses_an_unsafe_address(make_world):
    world = make_world(SlackSocket)
    world.service.socket_url = world.service.socket_url.replace("//", "//user@")
    world.launch()
    world.until("it refused", lambda: "an address without TLS" in world.process.output())
    assert not world.service.connections


def test_both_connections_use_tls_and_check_the_certificate(make_world, tmp_path):
    for name in ["slack", "other"]:
        argv = [program("openssl"), "req", "-x509", "-nodes", "-newkey=ec", "-pkeyopt=ec_paramgen_curve:P-256"]
        argv += ["-addext=basicConstraints=critical,CA:FALSE", "-addext=subjectAltName=IP:127.0.0.1"]
        run([*argv, f"-subj=/CN={name}", f"-keyout={name}.key", f"-out={name}.crt"], environment("/"), cwd=tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "slack.crt", tmp_path / "slack.key")
    world = make_world(SlackSocket, tls=tls)

    world.variables["SSL_CERT_FILE"] = tmp_path / "other.crt"
    assert world.launch().wait() == 2
    assert not world.service.requests
    world.variables["SSL_CERT_FILE"] = tmp_path / "slack.crt"
    approval = world.start().ask()
    world.click(approval)
    world.card(approval, "Approved by")


def test_the_socket_names_its_program(make_world):
    assert make_world(SlackSocket).start().service.user_agent.startswith("sayso/")


def test_the_cause_of_a_fault_is_for_the_log_and_not_for_the_person(make_world):
    world = make_world(Slack).start()
    world.service.scopes.remove("users:read")
    world.click(world.ask())
    assert "scope" not in world.told(ALICE, "was not recorded").view.text
    assert "missing_scope" in world.process.output()
