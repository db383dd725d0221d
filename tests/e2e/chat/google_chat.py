"""Google's token endpoint, its keys and Chat's REST API, and the events of a classic app or an add-on."""

import json
import re
import secrets
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from google.apps import chat_v1
from google.protobuf.field_mask_pb2 import FieldMask

from chat import google_cards
from chat.google_keys import key
from chat.service import Message, Place, RefusalError, Service, post

PROJECT, URL = "123456789012", "https://sayso.example.com/google-chat/events"
CHAT, ACCOUNT = "chat@system.gserviceaccount.com", "sayso@example.iam.gserviceaccount.com"
COMMANDS = {"/approve": 1, "/deny": 2, "/other": 3}
ReplyOption = chat_v1.CreateMessageRequest.MessageReplyOption


def refuse(code, status, message=""):
    raise RefusalError(code, {"error": {"code": code, "status": status, "message": message}})


class GoogleChat(Service):
    """A classic app, whose audience is its project's number."""

    INTERNAL_ERROR = (500, {"error": {"code": 500, "status": "INTERNAL"}})
    CHANNEL, FALLBACK, CLOSED = Place("spaces/AAAAops"), Place("spaces/AAAA-approvals"), Place("spaces/AAAAclosed")
    ELSEWHERE = "slack:C0OPS"
    add_on_url = None

    def __init__(self, folder, tls=None):
        super().__init__(folder, tls)
        self.users, self.threads, self.tokens, self.named = {}, set(), set(), {}
        self.keys, self.can_read = [key("google")], True
        account = {"type": "service_account", "client_email": ACCOUNT, "token_uri": f"{self.url}/token"}
        account |= {"private_key_id": "account", "private_key": key("account").pem.decode()}
        (folder / "key.json").write_text(json.dumps(account))
        self.secrets.append(account["private_key"].splitlines()[1])

    def flags(self):
        own = [f"--key-file={self.folder}/key.json", f"--project-number={PROJECT}", "--domain=Example.com"]
        return ["google-chat", f"--api-url={self.url}", f"--jwks-url={self.url}/keys", *own]

    def fallback_flag(self):
        return f"--space={self.FALLBACK.channel}"

    def conversation(self, place):
        return f"google-chat:{place.thread or place.channel}"

    def timestamp(self):
        return datetime.fromtimestamp(self.now(), UTC).isoformat().replace("+00:00", "Z")

    def new_thread(self, channel=CHANNEL):
        self.threads.add(place := Place(channel.channel, f"{channel.channel}/threads/{secrets.token_urlsafe(8)}"))
        return place

    def user(self, email, **changes):
        name = f"users/{int.from_bytes(email.encode())}"
        self.users.setdefault(name, {"name": name, "email": email, "type": "HUMAN"}).update(changes)
        return name

    # The APIs

    def handle(self, verb, target, headers, body):
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        if (verb, path) == ("GET", "/keys"):
            return 200, {"keys": [one.jwk for one in self.keys]}
        if (verb, path) == ("POST", "/token"):
            return 200, self.grant(**dict(parse_qsl(body.decode())))
        if headers["authorization"].removeprefix("Bearer ") not in self.tokens:
            refuse(401, "UNAUTHENTICATED")
        if member := re.fullmatch(r"/v1/spaces/[\w-]+/members/([^/]+)", path):
            assert verb == "GET"
            return self.perform("look up", lambda: self.membership(member[1]))
        space, name = re.fullmatch(r"/v1/(spaces/[\w-]+)/messages(?:/([\w.-]+))?", path).groups()
        if space not in [self.CHANNEL.channel, self.FALLBACK.channel]:
            refuse(403, "PERMISSION_DENIED", f"This app is not a member.\nIt sent {headers['authorization'][7:]}")
        if verb == "GET":
            return self.perform("find", lambda: self.find(space, name, **query))
        content = json.loads(body)
        if verb == "PATCH":
            return self.perform("update", lambda: self.update(space, name, content, query))
        assert not name
        action = "whisper" if "privateMessageViewer" in content else "post"
        return self.perform(action, lambda: self.create(space, content, query))

    def grant(self, grant_type, assertion):
        assert grant_type == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        self.secrets.append(assertion)
        try:
            claims = key("account").verify(assertion, f"{self.url}/token")
        except ValueError:
            raise RefusalError(
                400, {"error": "invalid_grant", "error_description": f"Bad signature on {assertion}"}
            ) from None
        assert (claims["iss"], claims["scope"]) == (ACCOUNT, "https://www.googleapis.com/auth/chat.bot")
        assert claims["exp"] - claims["iat"] <= 3600
        self.tokens.add(token := f"ya29.{secrets.token_hex(16)}")
        self.secrets.append(token)
        return {"access_token": token, "expires_in": 3599, "token_type": "Bearer"}

    def membership(self, email):
        found = (user for user in self.users.values() if user.get("email") == email)
        body = {"member": {"name": (next(found, None) or refuse(404, "NOT_FOUND"))["name"], "type": "HUMAN"}}
        chat_v1.Membership.from_json(json.dumps(body))
        return body

    def create(self, space, content, query):
        request = chat_v1.CreateMessageRequest.from_json(json.dumps(query | {"message": content}))
        view = google_cards.view(content, self.add_on_url)
        assert re.fullmatch(r"(client-[a-z0-9-]{1,56})?", request.message_id)
        if (space, request.message_id) in self.named:
            refuse(409, "ALREADY_EXISTS")
        thread = Place(space, request.message.thread.name)
        is_reply = thread in self.threads and request.message_reply_option != ReplyOption(0)
        if not is_reply:
            assert request.message_reply_option != ReplyOption.REPLY_MESSAGE_OR_FAIL
            thread = self.new_thread(thread)
        body = content | {"name": f"{space}/messages/{secrets.token_hex(4)}", "createTime": self.timestamp()}
        body |= {"thread": {"name": thread.thread}} | ({"threadReply": True} if is_reply else {})
        viewer = request.message.private_message_viewer.name
        message = Message(body["name"], thread if is_reply else Place(space), thread, body, view, viewer)
        if request.message_id:
            self.named[space, request.message_id] = message
        self.messages.append(message)
        return body

    def existing(self, space, name):
        """A deleted message keeps its name."""
        message = self.named.get((space, name))
        return message if message in self.messages else refuse(404, "NOT_FOUND")

    def find(self, space, name):
        return self.existing(space, name).body if self.can_read else refuse(403, "PERMISSION_DENIED")

    def update(self, space, name, content, query):
        request = chat_v1.UpdateMessageRequest.from_json(json.dumps(query | {"message": content}))
        assert request.update_mask == FieldMask(paths=["cards_v2"])
        message = self.existing(space, name)
        message.body["cardsV2"], message.view = content["cardsV2"], google_cards.view(content, self.add_on_url)
        return message.body

    # What people do

    def event(self, kind, email, place, message, action=(None, {})):
        chat_v1.Message.from_json(json.dumps(message))
        chat_v1.User.from_json(json.dumps(user := self.users[self.user(email)]))
        return self.envelope(kind, user, {"space": {"name": place.channel}, "message": message}, *action)

    def envelope(self, kind, user, payload, function, parameters):
        common = {"hostApp": "CHAT"} | ({"invokedFunction": function, "parameters": parameters} if function else {})
        return {"type": kind, "eventTime": self.timestamp(), "user": user, "common": common} | payload

    def click(self, email, card, button, entries=()):
        event = self.event("CARD_CLICKED", email, card.place, card.body, button)
        if inputs := {entry.name: {"stringInputs": {"value": given}} for entry, given in entries if given}:
            (event.get("common") or event["commonEventObject"])["formInputs"] = inputs
        return event

    def reply(self, email, place, text, **changes):
        """In a space, an app hears only the messages that mention it."""
        thread = {"thread": {"name": place.thread or self.new_thread(place).thread}}
        message = {"argumentText": f" {text}", "createTime": self.timestamp()} | thread
        return self.event("MESSAGE", email, place, message | ({"threadReply": True} if place.thread else {}) | changes)

    def command(self, email, place, line):
        name, _, text = line.partition(" ")
        return self.reply(email, place, text, slashCommand={"commandId": str(COMMANDS[name])})

    def claims(self):
        return {"iss": CHAT, "aud": PROJECT}

    def token(self, signer=None, kid=None, **changes):
        claims = self.claims() | {"iat": int(time.time()), "exp": int(time.time()) + 3600} | changes
        present = {name: value for name, value in claims.items() if value is not None}
        self.secrets.append(token := (signer or self.keys[0]).sign(present, kid))
        return token

    def deliver(self, event, token):
        headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {token}"} if token else {})
        return post(self.address, "/google-chat/events", json.dumps(event), headers)

    def send(self, event, *, again=False):
        self.keys[0].verify(token := self.token(), self.claims()["aud"])
        assert self.deliver(event, token) == (200, "{}")


class GoogleChatAtUrl(GoogleChat):
    """A classic app, whose audience is its address."""

    def flags(self):
        return [*super().flags(), f"--url={URL}"]

    def claims(self):
        return {"iss": "https://accounts.google.com", "aud": URL, "email": CHAT, "email_verified": True}


class GoogleAddOn(GoogleChatAtUrl):
    add_on_url = URL

    def flags(self):
        return [*super().flags(), "--add-on"]

    def claims(self):
        return super().claims() | {"email": f"service-{PROJECT}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"}

    def envelope(self, kind, user, payload, function, parameters):
        name = "buttonClickedPayload" if kind == "CARD_CLICKED" else "messagePayload"
        if command := payload["message"].pop("slashCommand", None):
            name = "appCommandPayload"
            payload["appCommandMetadata"] = {"appCommandId": float(command["commandId"])}
        common = {"hostApp": "CHAT"} | ({"parameters": parameters} if parameters else {})
        return {"commonEventObject": common, "chat": {"user": user, "eventTime": self.timestamp(), name: payload}}
