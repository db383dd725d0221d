"""Addresses, tokens and TLS."""

import os
import secrets

import pytest

from common import policy
from sayso import Client, SidecarError
from sayso.testing import Sidecar
from support.process import eventually, free_ports, run


def works(client):
    try:
        return client.approvals() == []
    except SidecarError:
        return False


def test_the_default_is_the_socket_in_the_state_folder(monkeypatch, tmp_path):
    with Sidecar() as sidecar:
        (tmp_path / "sayso").symlink_to(sidecar.state_dir)
        with Client() as client:
            assert works(client)
        (tmp_path / "odd name%41?.sock").symlink_to(sidecar.state_dir / "sayso.sock")
        (tmp_path / "sayso").unlink()
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("SAYSO_SOCKET", "odd name%41?.sock")
        with Client() as client:
            assert works(client)


def test_tcp_takes_a_token_that_can_be_rotated(monkeypatch):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with Sidecar(policy(), f"--listen={address}") as sidecar:
        token = sidecar.state_dir / "tokens/agent.token"
        old = sidecar.state_dir / "old.token"
        old.write_text(token.read_text())
        monkeypatch.setenv("SAYSO_ADDRESS", address)
        monkeypatch.setenv("SAYSO_TOKEN_FILE", str(token))
        with Client() as client, Client(token_file=old) as stale:
            assert works(client)
            token.write_text(secrets.token_hex(32))
            eventually("the old token to lapse", lambda: not works(stale))
            eventually("the new token", lambda: works(client))


def test_tls_trusts_the_given_authority_alone(tmp_path):
    cert, key, address = tmp_path / "cert.pem", tmp_path / "key.pem", f"127.0.0.1:{free_ports(1)[0]}"
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=sayso"]
    run(["openssl", *request, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert], os.environ)
    with Sidecar(policy(), f"--listen={address}", f"--tls-cert={cert}", f"--tls-key={key}") as sidecar:
        for options, expected in [({"tls_ca": cert}, True), ({"tls": True}, False), ({}, False)]:
            with Client(address, token_file=sidecar.state_dir / "tokens/agent.token", **options) as client:
                assert works(client) is expected


def test_a_token_leaves_loopback_in_the_clear_only_by_choice():
    def uses_tls(address, **options):
        # A client connects at its first call, and none is made here.
        return Client(address, token_file="agent.token", **options)._connection.endpoint.tls

    assert uses_tls("sayso.invalid:7420")
    assert not uses_tls("sayso.invalid:7420", allow_plaintext=True)
    assert not uses_tls("[::1]:7420")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"address": "127.0.0.1:1"}, "pass token_file"),
        ({"address": "https://user:hunter2@sayso.invalid"}, "must be host:port"),
        ({"timeout": 0}, "positive"),
        ({"timeout": float("inf")}, "positive"),
    ],
)
def test_bad_options_are_refused(options, problem):
    with pytest.raises(ValueError, match=problem) as raised:
        Client(**options)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("text", [None, "hunter2\nhunter2", "hunter2" * 8])
def test_a_bad_token_is_an_error_that_does_not_quote_it(sidecar, tmp_path, caplog, capfd, text):
    if text:
        (tmp_path / "token").write_text(text)
    with Client(token_file=tmp_path / "token") as client, pytest.raises(SidecarError) as raised:
        client.approvals()
    assert raised.value.code == "unauthenticated"
    assert "hunter2" not in repr(raised.value) + caplog.text + capfd.readouterr().err
