"""The host's active OpenTelemetry span, as W3C trace context."""

import sys


def trace_metadata() -> tuple[tuple[str, str], ...]:
    # A host that has not imported OpenTelemetry has no span, so it is never imported here.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if current_span is None:
        return ()
    span = current_span().get_span_context()
    if not span.is_valid:
        return ()
    return (("traceparent", f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"),)
