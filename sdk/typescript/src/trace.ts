// The host's active OpenTelemetry span, as W3C trace context. Every copy of @opentelemetry/api 1.x in a process shares
// its state through these two symbols, so the package need not be imported.
const API = Symbol.for("opentelemetry.js.api.1");
const SPAN = Symbol.for("OpenTelemetry Context Key SPAN");
const VALID = /^00-(?!0+-)[0-9a-f]{32}-(?!0+-)[0-9a-f]{16}-[0-9a-f]{2}$/;

interface Span {
  spanContext(): { traceId: string; spanId: string; traceFlags: number };
}

interface Globals {
  [API]?: { context?: { active(): { getValue(key: typeof SPAN): Span | undefined } } };
}

export function traceparent(): string | undefined {
  const span = (globalThis as Globals)[API]?.context?.active().getValue(SPAN)?.spanContext();
  if (!span) return undefined;
  const header = `00-${span.traceId}-${span.spanId}-${span.traceFlags & 1 ? "01" : "00"}`.toLowerCase();
  return VALID.test(header) ? header : undefined;
}
