"""An agent that lies to the person, or sends the executor what it should not."""

import json

import pytest

from calls import RESTART, ROLLBACK, SCALE, CallError
from cluster import Cluster, https_host
from executor import MAX_REQUEST_BYTES
from support.example import NEW_IMAGE, OLD_IMAGE, scaling

ROLLING_BACK = {"from_revision": 2, "from_images": [NEW_IMAGE], "to_revision": 1, "to_images": [OLD_IMAGE]}


@pytest.mark.parametrize(
    ("tool", "truth", "key", "lie"),
    [
        (SCALE, {"from_replicas": 2, "to_replicas": 9}, "from_replicas", 8),
        (RESTART, {"from_revision": 2}, "from_revision", 1),
        (ROLLBACK, ROLLING_BACK, "from_images", ["registry.example.com/shop:broken"]),
        (ROLLBACK, ROLLING_BACK, "to_images", ["registry.example.com/shop:fixed"]),
    ],
)
def test_an_approved_lie_about_the_cluster_changes_nothing(example, shop, tool, truth, key, lie):
    honest = {"namespace": "web", "name": shop} | truth
    lying = honest | {key: lie}
    example.assert_refused(tool, lying, example.grant(tool, lying), f"{key} is {truth[key]}")
    example.assert_runs(tool, honest, example.grant(tool, honest))


def test_an_edit_between_the_read_and_the_write_stops_the_patch(cluster, shop):
    client = Cluster(https_host(cluster.server), cluster.ca_file, cluster.token_file("executor"))
    stale = client.deployment("web", shop)
    cluster.kubectl("-n", "web", "scale", f"deployment/{shop}", "--replicas=3")
    with pytest.raises(CallError, match="422"):
        client.patch(stale, "/spec/replicas", 5)
    assert cluster.settled("web", shop)["spec"]["replicas"] == 3
    client.patch(client.deployment("web", shop), "/spec/replicas", 5)
    assert cluster.settled("web", shop)["spec"]["replicas"] == 5


def test_an_approved_name_cannot_be_a_path_or_a_flag(example, shop):
    for name in [f"../deployments/{shop}", f"{shop}/scale", f"{shop}?dryRun=All", f"{shop}\n", "..", "--all", ""]:
        args = scaling(name)
        example.assert_refused(SCALE, args, example.grant(SCALE, args), "name is not valid")
    example.assert_runs(SCALE, scaling(shop), example.grant(SCALE, scaling(shop)))


def test_a_repeated_key_cannot_redeem_one_call_and_run_another(example, cluster, shop):
    grant = example.grant(SCALE, scaling(shop, 3))

    def request(first, last):
        line = json.dumps({"tool": SCALE, "grant": grant, "args": scaling(shop, first)})
        return (line.removesuffix("}}") + f', "to_replicas": {last}' + "}}").encode()

    with example.changing_nothing():
        assert "GRANT_MISMATCH" in example.send_line(request(3, 9))["message"]
    assert example.send_line(request(9, 3))["ok"]
    assert cluster.settled("web", shop)["spec"]["replicas"] == 3


def test_malformed_requests_change_nothing_and_spend_nothing(example, shop):
    args = scaling(shop, 1)
    grant = example.grant(SCALE, args)
    for tool, bad, cause in [
        ("delete_deployment", args, "must be one of"),
        ([SCALE], args, "must be one of"),
        (SCALE, [], "takes exactly"),
        (SCALE, args | {"force": True}, "takes exactly"),
        (SCALE, args | {"namespace": "web/../billing"}, "namespace is not valid"),
        *((SCALE, args | {"to_replicas": count}, "to_replicas is not valid") for count in [True, 1.0, "1", -1, 2**31]),
    ]:
        example.assert_refused(tool, bad, grant, cause)
    with example.changing_nothing():
        for line in [b"", b"\xff", b"[]", b"[" * 10_000, b"1" * 10_000]:
            assert "the request is not" in example.send_line(line)["message"]
    example.assert_runs(SCALE, args, grant)


def test_a_request_over_the_size_limit_changes_nothing(example, cluster, shop):
    args = scaling(shop)
    line = json.dumps({"tool": SCALE, "args": args, "grant": example.grant(SCALE, args)}).encode()
    with example.changing_nothing():
        assert "over the limit" in example.send_line(line.ljust(MAX_REQUEST_BYTES))["message"]
    assert example.send_line(line.ljust(MAX_REQUEST_BYTES - len(b"\n")))["ok"]
    assert cluster.settled("web", shop)["spec"]["replicas"] == 5
