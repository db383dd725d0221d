"""Takes JWTs apart and puts them together, verifying nothing."""

import base64
import json


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def encode(part):
    return base64url(json.dumps(part, separators=(",", ":")).encode())


def decode(part):
    return json.loads(base64.urlsafe_b64decode(part + "=="))


def header(token):
    return decode(token.split(".")[0])


def claims(token):
    return decode(token.split(".")[1])


def with_claims(token, **changes):
    """Keeps the signature, which then no longer fits."""
    head, _, signature = token.split(".")
    return f"{head}.{encode(claims(token) | changes)}.{signature}"
