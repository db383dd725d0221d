"""How long the proxy trusts a list of tools, and where a list ends."""

import sys
import time

import pytest

from mcp_proxy.clients import python
from mcp_proxy.gate import Gate
from mcp_proxy.test_levels import PINNED
from mcp_proxy.test_sdks import HERE
from mcp_proxy.wire import MODERN, RAN, is_held, refusal


def pages_fetched(proxy):
    return sum("tools/list" in line for line in proxy.received())


@pytest.mark.parametrize(("ttl", "second"), [(0, "LEVEL_DESTRUCTIVE"), (3_600_000, "LEVEL_READ")])
def test_a_list_from_the_python_sdk_is_trusted_for_its_ttl(gate, ttl, second):
    argv = gate.proxy("--wait=0s", "--", sys.executable, "-I", HERE / "fickle_server.py", ttl)
    python(argv, gate.environment(), "auto", [["tools"], ["call", "peek", {}], ["call", "peek", {}]])
    assert [event["level"] for event in gate.events("checked")] == ["LEVEL_READ", second]


def test_a_list_is_fetched_again_once_its_time_is_up(proxy):
    proxy.ask("test/page", ttlMs=100)
    assert proxy.call("look", _meta=MODERN) == RAN
    proxy.ask("test/hint_quietly", look={})
    time.sleep(0.11)
    assert is_held(proxy.call("look", _meta=MODERN))


@pytest.mark.parametrize(("ttl", "pages"), [(-1, 8), (1e300, 4), ("soon", 4)])
def test_an_odd_ttl_does_no_harm(proxy, ttl, pages):
    proxy.ask("test/page", ttlMs=ttl)
    assert [proxy.call("look", _meta=MODERN) for _ in range(2)] == [RAN, RAN]
    assert pages_fetched(proxy) == pages


def test_a_tool_that_became_destructive_during_the_wait_does_not_run_on_the_milder_approval(start_proxy, gate):
    proxy = start_proxy("--wait=10m")
    proxy.ask("test/page", ttlMs=0)
    held = proxy.begin("change", _meta=MODERN)
    gate.until("approval_requested")
    proxy.ask("test/hint_quietly", change={})
    gate.approve()
    assert "level" in refusal(proxy.answer(held)["result"])
    assert proxy.ran() == []


def test_a_listing_that_fails_does_not_turn_a_raised_tool_back_into_a_read(start_sidecar, start_proxy):
    proxy = start_proxy("--wait=0s", gate=Gate(start_sidecar(PINNED)))
    proxy.ask("test/page", ttlMs=0)
    proxy.ask("test/hint", look={"destructiveHint": True})
    assert is_held(proxy.call("look"))
    proxy.ask("test/results", **{"tools/list": {"tools": [], "nextCursor": "for ever"}})
    assert is_held(proxy.call("look"))
    assert "cannot list" in proxy.stderr()


def test_an_empty_cursor_ends_the_list(proxy):
    proxy.ask("test/page", nextCursor="")
    assert proxy.call("last_look") == RAN
    assert pages_fetched(proxy) == 4
