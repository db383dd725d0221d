"""Spans and logs, as a collector gets them."""

import json
import socket
from contextlib import ExitStack

import pytest

from support.pod import Pod
from support.process import eventually
from support.rpc import pb
from support.sidecar import ALICE
from telemetry.collector import TOKEN, running_collector, running_relay

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PROMPTLY = {"OTEL_BSP_SCHEDULE_DELAY": 20, "OTEL_BLRP_SCHEDULE_DELAY": 20}


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with running_collector(tmp_path_factory.mktemp("collector")) as running:
        yield running


@pytest.fixture
def relay(collector):
    with running_relay(collector) as running:
        yield running


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start_pod(port=None, **variables):
            pod = stack.enter_context(Pod(tmp_path, None))
            if port:
                pod.variables = PROMPTLY | {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}"} | variables
                pod.variables["OTEL_EXPORTER_OTLP_HEADERS"] = f"authorization=Bearer%20{TOKEN}"
            return pod.start()

        yield start_pod


def traced(pod, tool, traceparent, args=None):
    stub, request = pod.stubs["CheckTool"]
    metadata = [("authorization", f"Bearer {pod.tokens['agent']}"), ("traceparent", traceparent)]
    return stub(
        request(tool=tool, args_json=json.dumps(args or {}), subject=ALICE, conversation="c"), metadata=metadata
    )


def attributes(span):
    return {one.key: one.value.string_value for one in span.attributes}


def test_a_check_its_wait_and_their_events_are_exported_with_no_secret(start, relay):
    pod = start(relay.port)
    held = traced(pod, "scale", f"00-{TRACE}-{PARENT}-01", {"password": "canary-password"})
    pod.vote(held.approval.id)
    pod.drain()

    check, wait = sorted(relay.spans, key=lambda span: span.name)
    assert (check.name, check.trace_id.hex(), check.parent_span_id.hex()) == ("CheckTool", TRACE, PARENT)
    assert attributes(check)["sayso.verdict"] == "approval_required"
    assert (attributes(wait)["sayso.approval_id"], attributes(wait)["sayso.state"]) == (held.approval.id, "approved")
    assert [(link.trace_id, link.span_id) for link in wait.links] == [(check.trace_id, check.span_id)]
    assert check.start_time_unix_nano - 10**9 < wait.start_time_unix_nano < wait.end_time_unix_nano

    logs = {attributes(log)["sayso.kind"]: log for log in relay.logs}
    assert {"policy_loaded", "approval_requested", "checked", "approval_given"} <= logs.keys()
    assert logs["checked"].span_id == check.span_id
    assert json.loads(logs["checked"].body.string_value)["decision_id"] == held.decision_id
    assert b"canary" not in b"".join(relay.bodies)
    assert TOKEN not in pod.process.output()


def test_the_collector_takes_grpc_too(start, collector):
    pod = start(collector.grpc, OTEL_EXPORTER_OTLP_PROTOCOL="grpc", OTEL_SERVICE_NAME="QZJQZJQZJ")
    pod.read()
    eventually("the span on its screen", lambda: b"QZJQZJQZJ" in collector.screen)


@pytest.mark.parametrize(
    ("variables", "flags", "exported"),
    [
        ({}, "00", (False, True)),
        ({"OTEL_LOGS_EXPORTER": "none"}, "01", (True, False)),
        ({"OTEL_TRACES_EXPORTER": "none"}, "01", (False, True)),
        ({"OTEL_SDK_DISABLED": "TRUE"}, "01", (False, False)),
    ],
)
def test_what_is_not_sampled_or_is_turned_off_is_not_exported(start, relay, variables, flags, exported):
    pod = start(relay.port, **variables)
    traced(pod, "get", f"00-{TRACE}-{PARENT}-{flags}")
    pod.drain()
    assert (bool(relay.spans), bool(relay.logs)) == exported


def test_the_audit_has_the_trace_id_with_no_collector(start):
    pod = start()
    for header in [f"00-{TRACE}-{PARENT}-01", f"00-{'0' * 32}-{PARENT}-01", "password=canary"]:
        assert traced(pod, "get", header).verdict == pb.VERDICT_ALLOW
    assert [event.trace_id for event in pod.audit(kinds=[pb.EVENT_KIND_CHECKED])] == [TRACE, "", ""]


def test_checks_go_on_past_the_queues_size_while_the_collector_hangs(start):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        sizes = {f"OTEL_{kind}_MAX_QUEUE_SIZE": 4 for kind in ["BSP", "BLRP"]}
        pod = start(silent.getsockname()[1], OTEL_EXPORTER_OTLP_TIMEOUT=3_600_000, **sizes)
        assert all(pod.grant(args={"n": n}) for n in range(20))
        pod.drain()
