"""A Slack workspace with the app of deploy/slack-app.yaml, which sends signed requests."""

import json
import secrets
import time
from urllib.parse import parse_qsl, urlencode

import yaml
from slack_sdk.models.metadata import Metadata
from slack_sdk.signature import SignatureVerifier

from chat import slack_blocks
from chat.service import Message, Place, RefusalError, Service, post
from support.process import ROOT, eventually

MANIFEST = yaml.safe_load((ROOT / "deploy/slack-app.yaml").read_text())
TEAM, ENTERPRISE, BOT, BOT_USER = "T0OURS", "E0OURS", "B0SAYSO", "U0SAYSO"
# Each method's action, the scope that it needs, and the arguments that it takes.
CONTENT, PAGE = "channel text blocks parse", "channel oldest limit cursor include_all_metadata"
METHODS = {
    "auth.test": ("sign in", None, ""),
    "users.info": ("identify", "users:read", "user"),
    "users.lookupByEmail": ("look up", "users:read.email", "email"),
    "chat.postMessage": ("post", "chat:write", f"{CONTENT} thread_ts metadata mrkdwn unfurl_links unfurl_media"),
    "chat.update": ("update", "chat:write", f"{CONTENT} ts metadata"),
    "chat.postEphemeral": ("whisper", "chat:write", f"{CONTENT} thread_ts user"),
    "conversations.history": ("find", "channels:history", PAGE),
    "conversations.replies": ("find", "channels:history", f"{PAGE} ts"),
}
# Slack may give fewer than were asked for.
PAGE_SIZE = 2


def refuse(error):
    raise RefusalError(200, {"ok": False, "error": error})


class Slack(Service):
    INTERNAL_ERROR = (200, {"ok": False, "error": "internal_error"})
    CHANNEL, FALLBACK, CLOSED = Place("C0OPS"), Place("C0APPROVALS"), Place("C0CLOSED")
    ELSEWHERE = "google-chat:spaces/AAAA"

    def __init__(self, folder, tls=None):
        super().__init__(folder, tls)
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.users, self.threads = {}, set()
        self.token, self.signing_secret = self.secret("bot-token", "xoxb-"), self.secret("signing-secret")

    def secret(self, name, prefix=""):
        self.secrets.append(value := prefix + secrets.token_hex(16))
        (self.folder / "draft").write_text(value + "\n")
        (self.folder / "draft").replace(self.folder / name)
        return value

    def flags(self, events="signing-secret"):
        files = [f"--{name}-file={self.folder / name}" for name in ["bot-token", events]]
        return ["slack", f"--api-url={self.url}/api", *files]

    def fallback_flag(self):
        return f"--channel={self.FALLBACK.channel}"

    def conversation(self, place):
        return ":".join(filter(None, ["slack", *place]))

    def new_ts(self):
        return f"{self.now():.6f}"

    def new_thread(self, channel=CHANNEL):
        self.threads.add(place := Place(channel.channel, self.new_ts()))
        return place

    def user(self, email, **changes):
        """The id of a member, who is made on first use."""
        user_id = "U" + email.encode().hex().upper()
        member = {"id": user_id, "team_id": TEAM, "profile": {"email": email}, "is_email_confirmed": True}
        self.users.setdefault(user_id, member | {"is_bot": False, "deleted": False}).update(changes)
        return user_id

    # The Web API

    def handle(self, verb, path, headers, body):
        assert (verb, headers["content-type"]) == ("POST", "application/x-www-form-urlencoded")
        return self.call(path.removeprefix("/api/"), headers["authorization"], dict(parse_qsl(body.decode())))

    def call(self, method, authorization, form):
        if method == "api.test":
            return 200, {"ok": True}
        action, scope, arguments = METHODS[method]
        assert set(form) <= set(arguments.split())
        if authorization != f"Bearer {self.token}":
            self.requests.append(("refused", time.monotonic()))
            refuse("invalid_auth")
        if scope and scope not in self.scopes:
            refuse("missing_scope")
        if form.get("channel", self.CHANNEL.channel) not in [self.CHANNEL.channel, self.FALLBACK.channel]:
            refuse("not_in_channel")
        return self.perform(action, lambda: {"ok": True} | getattr(self, action.replace(" ", "_"))(**form))

    def sign_in(self):
        return {"team_id": TEAM, "enterprise_id": ENTERPRISE, "bot_id": BOT, "user_id": BOT_USER}

    def identify(self, user):
        found = self.users.get(user) or refuse("user_not_found")
        return {"user": found if "users:read.email" in self.scopes else found | {"profile": {}}}

    def look_up(self, email):
        found = (user for user in self.users.values() if user["profile"].get("email") == email)
        return {"user": next(found, None) or refuse("users_not_found")}

    def post(self, channel, text, blocks=None, thread_ts=None, metadata=None, user=None, bot_id=BOT, **_):
        # A reply to a thread that does not exist goes to the channel.
        place = Place(channel, thread_ts if Place(channel, thread_ts) in self.threads else None)
        body = {"type": "message", "ts": self.new_ts(), "bot_id": bot_id} | (
            {"thread_ts": thread_ts} if place.thread else {}
        )
        if metadata:
            body["metadata"] = Metadata(**json.loads(metadata)).to_dict()
        self.threads.add(thread := Place(channel, place.thread or body["ts"]))
        for parent in self.cards():
            if parent.id == place.thread:
                parent.body["thread_ts"] = parent.id
        view = slack_blocks.view(json.loads(blocks), text) if blocks else slack_blocks.text_view(text)
        self.messages.append(Message(body["ts"], place, thread, body, view, user))
        return {"channel": channel, "ts": body["ts"], "message": body}

    def whisper(self, user, **form):
        return {"message_ts": self.post(user=user, **form)["ts"]}

    def update(self, channel, ts, text, blocks, metadata=None, **_):
        own = (card for card in self.cards() if (card.place.channel, card.id) == (channel, ts))
        card = next(own, None) or refuse("message_not_found")
        if card.body["bot_id"] != BOT:
            refuse("cant_update_message")
        if metadata:
            card.body["metadata"] = Metadata(**json.loads(metadata)).to_dict()
        card.view = slack_blocks.view(json.loads(blocks), text)
        return {"channel": channel, "ts": ts}

    def find(self, channel, ts=None, oldest=0, limit=100, cursor=0, include_all_metadata=None):
        assert int(limit) < 1000
        if ts and Place(channel, ts) not in self.threads:
            refuse("thread_not_found")
        found = [card.body for card in self.cards() if card.place == (channel, ts) and float(card.id) > float(oldest)]
        if include_all_metadata not in ["true", "1"]:
            found = [body | {"metadata": {"event_type": "sayso_approval"}} for body in found]
        end = int(cursor) + PAGE_SIZE
        page = (found if ts else found[::-1])[int(cursor) : end]
        return {"messages": page, "response_metadata": {"next_cursor": str(end) if end < len(found) else ""}}

    # What people do. Each event is its payload and the time at which it was first sent.

    def click(self, email, card, button, entries=()):
        assert MANIFEST["settings"]["interactivity"]["is_enabled"]
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": self.user(email)},
            "channel": {"id": card.place.channel},
            "container": {"type": "message", "message_ts": card.id, "channel_id": card.place.channel},
            "state": slack_blocks.state(entries),
            "actions": [{"type": "button", "block_id": button[2], "action_id": button[0], "value": button[1]}],
        }
        # A click on a private message comes without that message.
        return payload | ({} if card.viewer else {"message": card.body}), int(self.now())

    def reply(self, email, place, text, **changes):
        assert "message.channels" in MANIFEST["settings"]["event_subscriptions"]["bot_events"]
        event = {"type": "message", "user": self.user(email), "channel": place.channel, "ts": self.new_ts()}
        event |= {"text": slack_blocks.escaped(text)} | ({"thread_ts": place.thread} if place.thread else {})
        return {"type": "event_callback", "team_id": TEAM, "event": event | changes}, int(self.now())

    def command(self, email, place, line):
        """It comes from a channel, never a thread, and its only time is the whole second of its signature."""
        name, _, text = line.partition(" ")
        assert name in [command["command"] for command in MANIFEST["features"]["slash_commands"]]
        payload = {"command": name, "text": text, "user_id": self.user(email), "channel_id": place.channel}
        return payload | {"team_id": TEAM}, self.next_second()

    def next_second(self):
        second = int(self.now()) + 1
        eventually("the next second", lambda: self.now() >= second)
        return second

    def request(self, event, secret=None):
        """Its body and headers."""
        payload, timestamp = event
        is_json = payload.get("type") in ["event_callback", "url_verification"]
        form = payload if "command" in payload else {"payload": json.dumps(payload)}
        body = json.dumps(payload) if is_json else urlencode(form)
        verifier = SignatureVerifier(secret or self.signing_secret)
        return body, {
            "content-type": "application/json" if is_json else "application/x-www-form-urlencoded",
            "x-slack-request-timestamp": str(timestamp),
            "x-slack-signature": verifier.generate_signature(timestamp=str(timestamp), body=body),
        }

    def deliver(self, body, headers):
        return post(self.address, "/slack/events", body, headers)

    def send(self, event, *, again=False):
        payload, timestamp = event
        # A retry of a message is signed afresh. Anything else can come again only as a replay.
        if again and "event" in payload:
            timestamp = int(self.now()) + 1
        assert self.deliver(*self.request((payload, timestamp))) == (200, "")
