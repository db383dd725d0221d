// A check carries the active span of the real OpenTelemetry SDK.
import assert from "node:assert/strict";
import { test } from "node:test";

import { context, INVALID_SPAN_CONTEXT, propagation, trace } from "@opentelemetry/api";
import { AlwaysOffSampler, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { Client, Denied, destructive, readOnly } from "sayso";

import { approve, asAlice, events, held, rejection, standIn, startSidecar } from "./common.js";

new NodeTracerProvider().register();
const sampled = trace.getTracer("host");
const unsampled = new NodeTracerProvider({ sampler: new AlwaysOffSampler() }).getTracer("host");

const traceOf = (run) =>
  sampled.startActiveSpan("turn", async (span) => {
    await asAlice(run);
    return span.spanContext().traceId;
  });

test("the audit has the trace of each check", async (t) => {
  const sidecar = await startSidecar(t);
  const read = sidecar.client.guard("list", readOnly(), () => "ran");
  const remove = sidecar.client.guard("delete", destructive("deletes it"), () => "ran");
  const [first, second] = await Promise.all([traceOf(read), traceOf(() => held(remove()))]);
  await approve(sidecar);
  const third = await traceOf(remove);
  await asAlice(read);

  const checks = await events(sidecar, "CHECKED");
  const traces = (tool) => checks.filter((event) => event.tool === tool).map((event) => event.traceId);
  assert.deepEqual(traces("list"), [first, undefined]);
  assert.deepEqual(traces("delete"), [second, third]);
});

test("the header is the one that OpenTelemetry would send, and none without a valid span", async (t) => {
  const heard = [];
  const { address } = await standIn(t, (request, response) => {
    heard.push(request.headers.traceparent);
    response.end(JSON.stringify({ verdict: "VERDICT_DENY" }));
  });
  const read = new Client({ address }).guard("list", readOnly(), () => "ran");
  const check = () => rejection(asAlice(read), Denied);

  for (const tracer of [sampled, unsampled]) {
    const expected = {};
    await tracer.startActiveSpan("turn", () => {
      propagation.inject(context.active(), expected);
      return check();
    });
    assert.match(expected.traceparent, tracer === sampled ? /-01$/ : /-00$/);
    assert.equal(heard.pop(), expected.traceparent);
  }

  await check();
  for (const span of [INVALID_SPAN_CONTEXT, { traceId: "a\nb", spanId: "c", traceFlags: 1 }]) {
    await context.with(trace.setSpanContext(context.active(), span), check);
  }
  assert.deepEqual(heard, [undefined, undefined, undefined]);
});
