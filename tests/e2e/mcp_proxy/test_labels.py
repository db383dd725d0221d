"""The labels that the proxy puts on its checks."""

from mcp_proxy.wire import RAN


def test_the_proxy_attaches_its_labels(start_proxy, gate):
    assert start_proxy("--label=env=prod", "--label=note=a=b").call("look") == RAN
    assert gate.events("checked")[0]["labels"].items() >= {"env": "prod", "note": "a=b"}.items()
