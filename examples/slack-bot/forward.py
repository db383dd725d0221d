"""Lets a Bolt app share its events with `sayso slack`, over HTTP or in Socket Mode.

app.use(forward_to_sayso("http://127.0.0.1:7422/slack/events", signing_secret))
"""

import json
import time
import urllib.request
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any

from slack_bolt import BoltRequest, BoltResponse
from slack_sdk.signature import SignatureVerifier

# Slack waits three seconds for the app's answer.
TIMEOUT_SECONDS = 2


def is_only_for_sayso(body: dict[str, Any]) -> bool:
    is_click = any(action.get("action_id", "").startswith("sayso_") for action in body.get("actions", []))
    return is_click or body.get("command") in ("/approve", "/deny")


def timestamp_of(request: BoltRequest) -> str:
    """Sayso compares a command's timestamp with Slack's time for a card, so it must come from Slack's clock too."""
    # Keep the time of Slack's signature, or a replay could approve a later call.
    if signed := request.headers.get("x-slack-request-timestamp"):
        return signed[0]
    # A message has its own time, and a click needs none.
    if "command" not in request.body:
        return str(int(time.time()))
    # Socket Mode gives a command no time, so ask Slack what time it is.
    headers = {name.lower(): value for name, value in request.context.client.api_test().headers.items()}
    return str(int(parsedate_to_datetime(headers["date"]).timestamp()))


def is_repeated_command(request: BoltRequest) -> bool:
    """Socket Mode may deliver a command again, when it could mean a call that came after it."""
    return "command" in request.body and request.headers.get("x-slack-retry-num", ["0"])[0] != "0"


def forward_to_sayso(url: str, secret: str) -> Callable[..., BoltResponse | None]:
    """A middleware, which Bolt runs once it has verified a request. `secret` is what --signing-secret-file holds."""
    verifier = SignatureVerifier(secret)

    def forward(request: BoltRequest) -> None:
        timestamp = timestamp_of(request)
        body = json.dumps(request.body)
        signature = verifier.generate_signature(timestamp=timestamp, body=body)
        headers = {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": str(signature)}
        urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers), timeout=TIMEOUT_SECONDS).close()

    def middleware(request: BoltRequest, next_: Callable[[], None]) -> BoltResponse | None:
        if is_only_for_sayso(request.body):
            if not is_repeated_command(request):
                # If this raises, Slack shows the person an error.
                forward(request)
            return BoltResponse(status=200)
        if request.body.get("event", {}).get("type") == "message":
            try:
                forward(request)
            except OSError as error:
                request.context.logger.warning("Sayso did not get a message: %s", error)
        next_()
        return None

    return middleware
