//! The chart and the report: totals over more events than a browser should be sent.

use std::time::{Duration, Instant};

use axum::{Json, response::Response};
use futures_util::stream;
use sayso_core::time::{Span, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tonic::Status;

use super::bridge::{ApiError, Caller, lines};
use crate::{
    approvers::report::{self, Report, ReportBuilder},
    proto as pb,
    proto::{EventKind, Verdict},
    system::clock,
};

const STREAM_AUDIT: &str = "/sayso.v1.AdminService/StreamAudit";
const BARS: usize = 48;
/// A chart of a young audit still spans this long.
const SHORTEST_CHART: Span = Span::minutes(48);
/// A long count shows how far it has come this often.
const PROGRESS_EVERY: Duration = Duration::from_millis(300);

/// Which events to sum up. The defaults are those of `sayso audit report`: all that is kept of the sidecar's own agent.
#[derive(Deserialize)]
pub struct Range {
    seconds: Option<u32>,
    agent: Option<String>,
}

impl Range {
    fn start(&self) -> Option<Time> {
        self.seconds.map(|seconds| clock::now() - Span::seconds(seconds.into()))
    }

    async fn agent(&self, caller: &Caller) -> Result<String, Status> {
        let status: pb::GetStatusResponse =
            caller.call("/sayso.v1.AdminService/GetStatus", pb::GetStatusRequest::default()).await?;
        Ok(self.agent.clone().filter(|agent| !agent.is_empty()).unwrap_or(status.agent))
    }
}

#[derive(Serialize)]
struct Chart {
    start: Time,
    bar_seconds: f64,
    bars: Vec<Bar>,
    done: bool,
}

#[derive(Clone, Default, Serialize)]
struct Bar {
    allowed: u64,
    held: u64,
    denied: u64,
}

impl Chart {
    fn since(start: Time) -> Self {
        let bar_seconds = (clock::now() - start).as_seconds_f64() / BARS as f64;
        Self { start, bar_seconds, bars: vec![Bar::default(); BARS], done: false }
    }

    fn add(&mut self, event: &pb::AuditEvent) {
        let age = event.time.and_then(pb::time).map_or(0.0, |time| (time - self.start).as_seconds_f64());
        let bar = &mut self.bars[((age / self.bar_seconds) as usize).min(BARS - 1)];
        match event.verdict() {
            Verdict::Allow => bar.allowed += 1,
            Verdict::ApprovalRequired => bar.held += 1,
            Verdict::Deny => bar.denied += 1,
            Verdict::WouldAllow | Verdict::Unspecified => {}
        }
    }
}

pub async fn decisions(caller: Caller, Json(range): Json<Range>) -> Result<Response, ApiError> {
    let request = pb::StreamAuditRequest {
        agent: range.agent(&caller).await?,
        since: range.start().map(pb::timestamp),
        kinds: vec![EventKind::Checked.into()],
        ..Default::default()
    };
    let mut events = caller.open::<_, pb::StreamAuditResponse>(STREAM_AUDIT, request).await?;
    let first = events.message().await?.and_then(|item| item.event);
    let latest_start = clock::now() - SHORTEST_CHART;
    let oldest = first.as_ref().and_then(|event| pb::time(event.time?)).unwrap_or(latest_start);
    let mut chart = Chart::since(range.start().unwrap_or(oldest.min(latest_start)));
    first.iter().for_each(|event| chart.add(event));
    Ok(lines(stream::try_unfold((chart, events), async |(mut chart, mut events)| {
        if chart.done {
            return Ok(None);
        }
        let began = Instant::now();
        while !chart.done && began.elapsed() < PROGRESS_EVERY {
            match events.message().await? {
                Some(item) => item.event.iter().for_each(|event| chart.add(event)),
                None => chart.done = true,
            }
        }
        Ok(Some((json!(chart).to_string(), (chart, events))))
    })))
}

pub async fn report(caller: Caller, Json(range): Json<Range>) -> Result<Json<Report>, ApiError> {
    let request = report::request(range.agent(&caller).await?, range.start(), None);
    let policy = caller.call("/sayso.v1.AdminService/GetPolicy", pb::GetPolicyRequest {}).await?;
    let mut events = caller.open(STREAM_AUDIT, request).await?;
    let mut builder = ReportBuilder::default();
    while let Some(item) = events.message().await? {
        builder.add(item);
    }
    Ok(Json(builder.finish(&policy)))
}
