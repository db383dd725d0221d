"""A check carries the active span of the real OpenTelemetry SDK."""

import json
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from common import approve, denied, finish, held, reaching
from hosts import Script, call
from hosts.adk import Adk
from hosts.langchain import AsyncLangChain, LangChain
from hosts.openai_agents import OpenAiAgents
from hosts.pydantic_ai import PydanticAi
from sayso import _wire as pb
from sayso.testing._binary import find_binary
from test_failures import faking

pytestmark = pytest.mark.usefixtures("alice")


@pytest.fixture
def new_span(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED")
    return lambda sampler=ALWAYS_ON: TracerProvider(sampler).get_tracer("host").start_as_current_span("turn")


def traces(sidecar):
    argv = [find_binary(), "--json", "audit", "tail", "--kind=checked"]
    lines = subprocess.run(argv, env=reaching(sidecar), capture_output=True, check=True).stdout.splitlines()
    return [json.loads(line)["event"].get("trace_id") for line in lines]


def test_the_audit_has_the_trace_of_each_check(sidecar, either, tools, new_span):
    read, delete = (sidecar.client.guard(either(tool)) for tool in tools)
    with new_span() as asking:
        finish(read())
        approval = held(delete, "orders")
    approve(sidecar, approval)
    with new_span() as running:
        finish(delete("orders"))
    finish(read())

    first, second = (f"{span.get_span_context().trace_id:032x}" for span in (asking, running))
    assert traces(sidecar) == [first, first, second, None]


@pytest.mark.parametrize("framework", [Adk, LangChain, AsyncLangChain, OpenAiAgents, PydanticAi])
def test_the_trace_reaches_a_check_through_each_framework(sidecar, framework, tools, new_span):
    with new_span() as span:
        framework(tools, Script(call("list_topics"), call("delete_topic", name="orders"))).start()
    assert set(traces(sidecar)) == {f"{span.get_span_context().trace_id:032x}"}


@pytest.mark.parametrize("sampler", [ALWAYS_ON, ALWAYS_OFF], ids=["sampled", "unsampled"])
def test_the_header_is_the_one_that_opentelemetry_would_send(either, delete_topic, new_span, sampler):
    heard, expected = [], {}

    def deny(context):
        heard.append(dict(context.invocation_metadata()))
        return pb.CheckToolResponse(verdict=pb.VERDICT_DENY)

    with faking(deny) as (client, _):
        delete = client.guard(either(delete_topic))
        with new_span(sampler):
            TraceContextTextMapPropagator().inject(expected)
            denied(delete, "orders")
        denied(delete, "orders")
    assert [headers.get("traceparent") for headers in heard] == [expected["traceparent"], None]
    assert [headers["authorization"] for headers in heard] == ["Bearer token"] * 2


def test_a_check_does_not_import_opentelemetry(sidecar):
    host = (
        "import sayso, sys\n"
        "read = sayso.Client().guard(sayso.read_only(lambda: 'ran'), name='list_topics')\n"
        "with sayso.acting_for('alice@example.com', conversation='thread-1'):\n"
        "    print(read(), 'opentelemetry' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, "-c", host], env=reaching(sidecar), capture_output=True, text=True)
    assert done.stdout == "ran False\n", done.stderr
