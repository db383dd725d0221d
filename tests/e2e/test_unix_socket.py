"""Python's own gRPC client, on the socket and with no option."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from support.pod import Pod
from support.rpc import Client, pb


# Once percent-encoded, the last is longer than HPACK's one-byte length.
@pytest.mark.parametrize("name", ["sayso.sock", "a b:c:[d]@", "é" * 30], ids=["plain", "punctuation", "long"])
def test_a_stock_channel_works(tmp_path, name):
    with (
        tempfile.TemporaryDirectory() as folder,
        Pod(tmp_path, None, f"--socket={Path(folder, name)}").start() as pod,
    ):
        client = Client(f"unix://{Path(folder, name)}", pod.tokens)
        with closing(client.channel):
            assert client.read().verdict == pb.VERDICT_ALLOW

            # Bytes in a message that look like the header stay as they are.
            state = b"\x40\x0a:authority\x03%2F" * 10_000
            approval_id = client.ask(resume_state=state)
            assert client.get(approval_id).resume_state == state

            # Later calls name their headers by their places in HPACK's table, so the two sides' tables must agree.
            for _ in range(50):
                assert client.read().verdict == pb.VERDICT_ALLOW
                assert client.get(approval_id).id == approval_id
