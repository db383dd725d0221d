//! Events as CSV. New columns are only ever added at the end.

use anyhow::Result;
use csv::{QuoteStyle, WriterBuilder};

use super::display::{self, escape, words::word};
use crate::{
    approvers::effects,
    proto::{AuditEvent, EventKind, Level, Reason, Verdict},
};

fn cells(event: &AuditEvent) -> [(&'static str, String); 22] {
    let scope = event.standing_approval.as_ref().map(|standing| serde_json::json!(standing.scope).to_string());
    [
        ("time", display::time(event.time)),
        ("sequence", event.sequence.to_string()),
        ("chain", text(&event.chain)),
        ("kind", word::<EventKind>(event.kind)),
        ("agent", text(&event.agent)),
        ("requester", text(&event.requester)),
        ("actor", text(&event.actor)),
        ("conversation", text(&event.conversation)),
        ("tool", text(&event.tool)),
        ("level", word::<Level>(event.level)),
        ("verdict", word::<Verdict>(event.verdict)),
        ("reason", word::<Reason>(event.reason)),
        ("rule", text(&event.rule)),
        ("approval_id", text(&event.approval_id)),
        ("decision_id", text(&event.decision_id)),
        ("succeeded", event.succeeded.map(|succeeded| succeeded.to_string()).unwrap_or_default()),
        ("message", text(&event.message)),
        ("args_json", text(&event.args_json)),
        ("effects", text(&effects::lines(&event.effects).join(", "))),
        (
            "labels",
            if event.labels.is_empty() { String::new() } else { text(&serde_json::json!(event.labels).to_string()) },
        ),
        ("standing_approval_ids", text(&event.standing_approval_ids.join(" "))),
        ("scope", text(&scope.unwrap_or_default())),
    ]
}

/// A spreadsheet may take whatever does not start with a letter or a brace for a formula, a number or a date.
fn text(value: &str) -> String {
    let is_safe = value.chars().next().is_none_or(|first| first.is_ascii_alphabetic() || first == '{');
    format!("{}{}", if is_safe { "" } else { "'" }, escape::text(value))
}

fn line(cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<String> {
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end().to_owned())
}

pub fn header() -> Result<String> {
    line(cells(&AuditEvent::default()).map(|(name, _)| name))
}

pub fn row(event: &AuditEvent) -> Result<String> {
    line(cells(event).map(|(_, cell)| cell))
}
