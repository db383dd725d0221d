"""Tokens from a real OpenID provider, as requesters and as people."""

import secrets

import pytest

from support import jwt
from support.oidc import AGENT_CLIENT, APPROVALS_CLIENT
from support.process import eventually
from support.sidecar import ALICE, BOB, CAROL

POLICY = """
version: 1
roles:
  default: viewer
  operator: ["group:sre"]
tools:
  status: {{level: read}}
  restart: {{level: confirm}}
  failover: {{level: confirm}}
rules:
  - {{name: two-people, tools: [failover], effect: require_approval, quorum: {{others: 1}}}}
identity:
  require_verified: true
  issuers:
    - issuer: {issuer}
      jwks_url: {jwks_uri}
      requester_audience: ops-agent
      approver_audience: sayso-approvals
"""


@pytest.fixture
def sidecar(provider, start_sidecar):
    started = start_sidecar(POLICY.format_map(provider.metadata))
    started.process.until("it had the keys", lambda: started.process.logged("fetched the issuer's keys"))
    return started


@pytest.fixture
def sign_in(provider, tmp_path):
    """Returns a file that holds a new token."""

    def token_file(person, client, kind="access_token"):
        path = tmp_path / f"{secrets.token_hex(4)}.jwt"
        path.write_text(provider.sign_in(person, client)[kind])
        return path

    return token_file


def check(sidecar, tool, requester):
    return sidecar.check(tool, {}, "--requester-token-file", requester)


def assert_asks_and_approves(sidecar, requester, person):
    held = check(sidecar, "restart", requester)
    assert held["verdict"] == "VERDICT_APPROVAL_REQUIRED", held
    sidecar.approve(held["approval"], person)
    claims = jwt.claims(check(sidecar, "restart", requester)["grant"])
    assert (claims["sub"], claims["role"], claims["approvers"]) == (ALICE, "operator", [ALICE])


@pytest.mark.parametrize("kind", ["access_token", "id_token"])
def test_tokens_work_as_requester_and_as_person(sidecar, sign_in, kind):
    assert_asks_and_approves(sidecar, sign_in(ALICE, AGENT_CLIENT, kind), sign_in(ALICE, APPROVALS_CLIENT, kind))


@pytest.mark.parametrize("keep_old_key", [True, False], ids=["old key kept", "old key withdrawn"])
def test_tokens_work_before_and_after_the_provider_rotates_its_keys(provider, sidecar, sign_in, keep_old_key):
    old = sign_in(ALICE, AGENT_CLIENT), sign_in(ALICE, APPROVALS_CLIENT)
    assert_asks_and_approves(sidecar, *old)

    provider.rotate(keep_old_key=keep_old_key)
    new = sign_in(ALICE, AGENT_CLIENT), sign_in(ALICE, APPROVALS_CLIENT)
    assert jwt.header(new[0].read_text())["kid"] != jwt.header(old[0].read_text())["kid"]
    # A token waits only briefly for the fetch that it causes, which a busy machine can outlast.
    eventually("the new key", lambda: check(sidecar, "status", new[0])["verdict"] == "VERDICT_ALLOW")
    assert_asks_and_approves(sidecar, *new)

    if keep_old_key:
        assert_asks_and_approves(sidecar, *old)
    else:
        assert check(sidecar, "restart", old[0])["reason"] == "REASON_INVALID_TOKEN"
        refused = sidecar.approve(check(sidecar, "restart", new[0])["approval"], old[1], check=False)
        assert refused.returncode != 0
        assert "`kid`" in refused.stderr


def test_the_requesters_token_cannot_approve(sidecar, sign_in):
    requester = sign_in(ALICE, AGENT_CLIENT)
    refused = sidecar.approve(check(sidecar, "restart", requester)["approval"], requester, check=False)
    assert refused.returncode != 0
    assert "cannot act as a person" in refused.stderr
    assert_asks_and_approves(sidecar, requester, sign_in(ALICE, APPROVALS_CLIENT))


def test_the_requesters_groups_give_the_role(sidecar, sign_in):
    assert check(sidecar, "restart", sign_in(CAROL, AGENT_CLIENT))["reason"] == "REASON_ROLE_TOO_LOW"
    assert check(sidecar, "restart", sign_in(BOB, AGENT_CLIENT))["reason"] == "REASON_AWAITING_APPROVAL"


def test_a_second_approver_needs_the_group(sidecar, sign_in):
    requester = sign_in(ALICE, AGENT_CLIENT)
    approval = check(sidecar, "failover", requester)["approval"]
    sidecar.approve(approval, sign_in(ALICE, APPROVALS_CLIENT))
    assert sidecar.approve(approval, sign_in(CAROL, APPROVALS_CLIENT), check=False).returncode != 0
    assert check(sidecar, "failover", requester)["verdict"] == "VERDICT_APPROVAL_REQUIRED"
    sidecar.approve(approval, sign_in(BOB, APPROVALS_CLIENT))
    assert jwt.claims(check(sidecar, "failover", requester)["grant"])["approvers"] == [ALICE, BOB]


def test_a_token_with_altered_groups_is_refused(sidecar, sign_in):
    requester = sign_in(CAROL, AGENT_CLIENT)
    assert check(sidecar, "status", requester)["verdict"] == "VERDICT_ALLOW"
    requester.write_text(jwt.with_claims(requester.read_text(), groups=["sre"]))
    assert check(sidecar, "status", requester)["reason"] == "REASON_INVALID_TOKEN"
