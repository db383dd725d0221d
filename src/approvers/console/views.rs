//! What the server computes for the page: totals over more events than a browser should be sent.

use std::time::{Duration, Instant};

use axum::{Json, response::Response};
use futures_util::stream;
use sayso_core::time::{Span, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::bridge::{ApiError, Caller, lines};
use crate::{
    approvers::report::{self, Report, ReportBuilder},
    proto as pb,
    proto::{EventKind, Verdict},
    system::clock,
};

const STREAM_AUDIT: &str = "/sayso.v1.AdminService/StreamAudit";
const BARS: usize = 48;
/// A long count shows how far it has come this often.
const PROGRESS_EVERY: Duration = Duration::from_millis(300);

#[derive(Deserialize)]
pub struct Period {
    seconds: u32,
}

impl Period {
    fn start(&self) -> Time {
        clock::now() - Span::seconds(self.seconds.into())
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

pub async fn decisions(caller: Caller, Json(period): Json<Period>) -> Result<Response, ApiError> {
    let chart = Chart {
        start: period.start(),
        bar_seconds: f64::from(period.seconds) / BARS as f64,
        bars: vec![Bar::default(); BARS],
        done: false,
    };
    let request = pb::StreamAuditRequest {
        since: Some(pb::timestamp(chart.start)),
        kinds: vec![EventKind::Checked.into()],
        ..Default::default()
    };
    let events = caller.open::<_, pb::StreamAuditResponse>(STREAM_AUDIT, request).await?;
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

pub async fn report(caller: Caller, Json(period): Json<Period>) -> Result<Json<Report>, ApiError> {
    let status: pb::GetStatusResponse =
        caller.call("/sayso.v1.AdminService/GetStatus", pb::GetStatusRequest {}).await?;
    let policy = caller.call("/sayso.v1.AdminService/GetPolicy", pb::GetPolicyRequest {}).await?;
    let mut events = caller
        .open::<_, pb::StreamAuditResponse>(STREAM_AUDIT, report::request(status.agent, Some(period.start())))
        .await?;
    let mut builder = ReportBuilder::default();
    while let Some(item) = events.message().await? {
        builder.add(item.event.unwrap_or_default());
    }
    Ok(Json(builder.finish(&policy)))
}
