//! OpenTelemetry: a span for each check and each wait on a person, and the audit's events as logs.
//!
//! Threads of the library's own export them in batches, and whatever finds their queues full is dropped.

use std::{env, time::Duration};

use anyhow::{Context as _, Result};
use opentelemetry::{
    Context, KeyValue,
    logs::{LogRecord, Logger, LoggerProvider, Severity},
    propagation::{Extractor, TextMapPropagator},
    trace::{Link, Span, SpanContext, SpanKind, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::{LogExporter, SpanExporter};
use opentelemetry_sdk::{
    Resource,
    logs::{SdkLogger, SdkLoggerProvider},
    propagation::TraceContextPropagator,
    trace::{self as sdk, SdkTracer, SdkTracerProvider},
};
use sayso_core::approval::Approval;

use crate::{
    audit::Event,
    proto::{self as pb, words::Enum},
    system::clock,
};

pub const TRACEPARENT: &str = "traceparent";
/// So that a full queue of events is small.
const LONGEST_ARGUMENTS: usize = 4096;
const FLUSH_WITHIN: Duration = Duration::from_millis(400);

pub struct Telemetry {
    traces: Option<(SdkTracerProvider, SdkTracer)>,
    logs: Option<(SdkLoggerProvider, SdkLogger)>,
}

/// A check that is in a trace. It has a span of its own if spans are exported.
pub struct Traced {
    span: Option<sdk::Span>,
    context: SpanContext,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn is_exported(signal: &str) -> bool {
    let has_endpoint =
        variable("OTEL_EXPORTER_OTLP_ENDPOINT").or(variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")));
    let is_chosen =
        variable(&format!("OTEL_{signal}_EXPORTER")).map(|names| names.split(',').any(|name| name == "otlp"));
    is_chosen.unwrap_or(has_endpoint.is_some()) && variable("OTEL_SDK_DISABLED").as_deref() != Some("true")
}

impl Telemetry {
    pub fn start(agent: &str, sidecar: &str) -> Result<Self> {
        let mut telemetry = Self { traces: None, logs: None };
        if !is_exported("TRACES") && !is_exported("LOGS") {
            return Ok(telemetry);
        }
        // A gRPC exporter's connection lives on this runtime, which keeps it off the thread that answers checks.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("telemetry")
            .enable_all()
            .build()?;
        let _entered = Box::leak(Box::new(runtime)).enter();
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
        let own = [("service.version", env!("CARGO_PKG_VERSION")), ("sayso.agent", agent), ("sayso.sidecar", sidecar)];
        let own = own.into_iter().chain((!is_named).then_some(("service.name", "sayso")));
        let resource =
            Resource::builder().with_attributes(own.map(|(key, value)| KeyValue::new(key, value.to_owned()))).build();
        // The library's error may quote a variable, and so a key.
        let unusable =
            "the OTEL_EXPORTER_OTLP_ variables cannot be used: check the endpoint, the protocol and the compression";
        if is_exported("TRACES") {
            let exporter = SpanExporter::builder().build().ok().context(unusable)?;
            let provider =
                SdkTracerProvider::builder().with_resource(resource.clone()).with_batch_exporter(exporter).build();
            telemetry.traces = Some((provider.clone(), provider.tracer("sayso")));
        }
        if is_exported("LOGS") {
            let exporter = LogExporter::builder().build().ok().context(unusable)?;
            let provider = SdkLoggerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
            telemetry.logs = Some((provider.clone(), provider.logger("sayso")));
        }
        tracing::info!(
            traces = telemetry.traces.is_some(),
            logs = telemetry.logs.is_some(),
            "exporting to OpenTelemetry"
        );
        Ok(telemetry)
    }

    /// A `traceparent` that is not valid is ignored, as its standard says.
    pub fn begin_check(&self, traceparent: Option<&str>) -> Option<Box<Traced>> {
        let parent = traceparent.and_then(span_context);
        let Some((_, tracer)) = &self.traces else {
            return parent.map(|context| Box::new(Traced { span: None, context }));
        };
        let within = parent.map(|parent| Context::new().with_remote_span_context(parent)).unwrap_or_default();
        let span = tracer.span_builder("CheckTool").with_kind(SpanKind::Server).start_with_context(tracer, &within);
        Some(Box::new(Traced { context: span.span_context().clone(), span: Some(span) }))
    }

    /// For an approval that has stopped being pending. The wait outlasts the check, and so is a trace of its own.
    pub fn waited(&self, approval: &Approval) {
        let Some((_, tracer)) = &self.traces else { return };
        let attributes = [
            KeyValue::new("gen_ai.tool.name", approval.key.tool.clone()),
            KeyValue::new("sayso.approval_id", approval.id.clone()),
            KeyValue::new("sayso.state", pb::ApprovalState::from(approval.state).word()),
        ];
        let links = span_context(&approval.traceparent).map(Link::with_context).into_iter().collect();
        let span = tracer.span_builder("wait for approval").with_start_time(approval.create_time).with_links(links);
        let mut span = span.with_attributes(attributes).start_with_context(tracer, &Context::new());
        span.end_with_timestamp(approval.answer_time.unwrap_or(approval.create_time).into());
    }

    pub fn log(&self, event: &Event) {
        let Some((_, logger)) = &self.logs else { return };
        let args_json = event.args_json[..event.args_json.floor_char_boundary(LONGEST_ARGUMENTS)].to_owned();
        let args_truncated = event.args_truncated || args_json.len() < event.args_json.len();
        let shown = Event { args_json, args_truncated, preview: None, records: Vec::new(), ..event.clone() };
        let mut record = logger.create_log_record();
        record.set_timestamp(clock::now().into());
        record.set_severity_number(Severity::Info);
        record.add_attribute("sayso.kind", event.kind.word());
        record.set_body(serde_json::to_string(&shown).unwrap_or_default().into());
        if let Some(span) = span_context(&event.traceparent) {
            record.set_trace_context(span.trace_id(), span.span_id(), Some(span.trace_flags()));
        }
        logger.emit(record);
    }

    /// Exports what is left, unless the collector is slow. It blocks.
    pub fn flush(&self) {
        self.traces.iter().for_each(|(provider, _)| drop(provider.shutdown_with_timeout(FLUSH_WITHIN)));
        self.logs.iter().for_each(|(provider, _)| drop(provider.shutdown_with_timeout(FLUSH_WITHIN)));
    }
}

impl Traced {
    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-{:02x}", self.context.trace_id(), self.context.span_id(), self.context.trace_flags())
    }

    /// A span says what was decided, and nothing of the arguments.
    pub fn end(self, event: &Event) {
        let Some(mut span) = self.span.filter(Span::is_recording) else { return };
        span.set_attributes([
            KeyValue::new("gen_ai.tool.name", event.tool.clone()),
            KeyValue::new("sayso.verdict", event.verdict.word()),
            KeyValue::new("sayso.reason", pb::Reason::from(event.reason).word()),
            KeyValue::new("sayso.rule", event.rule.clone()),
            KeyValue::new("sayso.decision_id", event.decision_id.clone()),
        ]);
    }
}

fn span_context(traceparent: &str) -> Option<SpanContext> {
    struct Header<'a>(&'a str);

    impl Extractor for Header<'_> {
        fn get(&self, key: &str) -> Option<&str> {
            (key == TRACEPARENT).then_some(self.0)
        }

        fn keys(&self) -> Vec<&str> {
            vec![TRACEPARENT]
        }
    }

    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &Header(traceparent));
    Some(context.span().span_context().clone()).filter(SpanContext::is_valid)
}
