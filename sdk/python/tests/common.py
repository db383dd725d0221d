"""The people and the moves that most tests share."""

import asyncio
import hmac
import inspect
import json
import os
import secrets
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sayso import ApprovalRequired, Denied
from sayso import _wire as pb
from support import jwt

SDK = Path(__file__).resolve().parents[1]
SCENARIOS = json.loads((SDK.parent / "scenarios.json").read_text())
ALICE, BOB, CAROL = "alice@example.com", "bob@example.com", "carol@example.com"
THREAD = "thread-1"


def policy(**sections):
    """Alice is an admin, Bob an operator, and anyone else a viewer."""
    return json.dumps({"version": 1, "roles": {"admin": [ALICE], "operator": [BOB]}} | sections)


def with_policy(**sections):
    return pytest.mark.parametrize("sayso_policy", [policy(**sections)], ids=["policy"])


class Issuer:
    """An identity provider. `policy` accepts its tokens, and no other identity."""

    def __init__(self, folder):
        self.secret = secrets.token_hex(32)
        (folder / "secret").write_text(self.secret)
        issuer = {"issuer": "idp", "hmac_secret_file": str(folder / "secret"), "requester_audience": "agent"}
        self.identity = {"issuers": [issuer]}
        self.policy = policy(identity=self.identity | {"require_verified": True})

    def token(self, subject, lasting=600):
        claims = {"iss": "idp", "aud": "agent", "sub": subject, "exp": int(time.time()) + lasting}
        body = f"{jwt.encode({'alg': 'HS256'})}.{jwt.encode(claims)}"
        return f"{body}.{jwt.base64url(hmac.digest(self.secret.encode(), body.encode(), 'sha256'))}"


def finish(result):
    """Lets one test serve a sync function and its async twin."""
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def held(tool, /, *args, **kwargs):
    with pytest.raises(ApprovalRequired) as raised:
        finish(tool(*args, **kwargs))
    return raised.value.approval


def denied(tool, /, *args, **kwargs):
    with pytest.raises(Denied) as raised:
        finish(tool(*args, **kwargs))
    return raised.value


def approve(sidecar, approval):
    assert sidecar.client.record_decision(approval.requester, approval.id, approve=True).outcome == "recorded"


def reject(sidecar, approval, message=""):
    recorded = sidecar.client.record_decision(approval.requester, approval.id, approve=False, message=message)
    assert recorded.outcome == "recorded"


def checks(sidecar):
    return sidecar._events(pb.EVENT_KIND_CHECKED)


def results(sidecar):
    events = sidecar._events(pb.EVENT_KIND_RESULT_REPORTED)
    return [(event.credential, event.succeeded, event.message) for event in events]


def resumes(sidecar):
    """How many claims have been finished, and so will not be offered again."""
    return len(sidecar._events(pb.EVENT_KIND_CLAIM_FINISHED))


def reaching(sidecar):
    """The environment of a child process whose default client is that sidecar's agent."""
    return {"PATH": os.environ["PATH"], "SAYSO_STATE_DIR": str(sidecar.state_dir)}


def waiting(sidecar):
    """The pending approvals, by their arguments."""
    pending = [approval for approval in sidecar.client.approvals() if approval.state == "pending"]
    return sorted(pending, key=lambda approval: approval.args_json)


def say(sidecar, text):
    """Alice types in her conversation."""
    assert sidecar.client.record_reply(ALICE, THREAD, text, sent=datetime.now(UTC)).outcome == "recorded"


def change(sidecar, approval, **patch):
    """Returns the changed call's approval."""
    recorded = sidecar.client.record_change(approval.requester, approval.id, patch, message="three is plenty")
    assert recorded.outcome == "recorded"
    return recorded.approvals[0]


def let_stand(sidecar, approval, calls=None):
    options = {"approve": True, "stand_for": 600, "stand_calls": calls}
    assert sidecar.client.record_decision(approval.requester, approval.id, **options).outcome == "recorded"


def questions(sidecar):
    """The arguments of each approval that has been raised."""
    return [json.loads(event.args_json) for event in sidecar._events(pb.EVENT_KIND_APPROVAL_REQUESTED)]
