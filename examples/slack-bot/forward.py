"""Lets a Bolt app share its events with `sayso slack`, over HTTP or in Socket Mode.

app.use(forward_to_sayso("http://127.0.0.1:7422/slack/events", signing_secret))
"""

import json
import time
import urllib.request
from collections.abc import Callable
from typing import Any

from slack_bolt import BoltRequest, BoltResponse
from slack_sdk.signature import SignatureVerifier

# Slack waits three seconds for the app's answer.
TIMEOUT_SECONDS = 2


def is_only_for_sayso(body: dict[str, Any]) -> bool:
    is_click = any(action.get("action_id", "").startswith("sayso_") for action in body.get("actions", []))
    return is_click or body.get("command") in ("/approve", "/deny")


def forward_to_sayso(url: str, secret: str) -> Callable[..., BoltResponse | None]:
    """A middleware, which Bolt runs once it has verified a request. `secret` is what --signing-secret-file holds."""
    verifier = SignatureVerifier(secret)

    def forward(request: BoltRequest) -> None:
        # A command's only time is that of Slack's signature. Keep it, or a replay could approve a later call.
        [timestamp] = request.headers.get("x-slack-request-timestamp", [str(int(time.time()))])
        body = json.dumps(request.body)
        signature = verifier.generate_signature(timestamp=timestamp, body=body)
        headers = {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": str(signature)}
        urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers), timeout=TIMEOUT_SECONDS).close()

    def middleware(request: BoltRequest, next_: Callable[[], None]) -> BoltResponse | None:
        if is_only_for_sayso(request.body):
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
