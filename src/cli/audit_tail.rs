//! `sayso audit tail`: the audit log, one line an event.

use std::fmt::Write;

use anyhow::{Result, bail};
use chrono::{DateTime, TimeDelta, Utc};
use clap::builder::NonEmptyStringValueParser;

use super::{
    Exit, audit_csv,
    connection::{Connection, Credential},
    display::{
        self, BAD, FAINT, GOOD, STRONG, WAITING, escape, json, output, paint,
        words::{parser, word},
    },
    history::{ensure_filtered, parse_time},
};
use crate::{
    approvers::effects,
    proto::{self, AuditEvent, EventKind, Reason, StreamAuditRequest, Verdict},
};

/// How many characters of the arguments fit a readable line. `--json` has them all.
const ARGS_SHOWN: usize = 200;

const VOTES_HOLD_NO_ARGUMENTS: &str =
    "A vote does not repeat its call's arguments. To see the call, give its approval to `sayso audit show`.";

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing events as they happen
    #[arg(short, long)]
    follow: bool,
    /// Start this long ago (such as 15m), or at an RFC 3339 time [default: 1h, or with --until the oldest event kept]
    #[arg(long, value_name = "DURATION|TIME", value_parser = |text: &str| parse_time(text, Utc::now()))]
    since: Option<DateTime<Utc>>,
    /// End this long ago, or at an RFC 3339 time
    #[arg(long, value_name = "DURATION|TIME", conflicts_with = "follow", value_parser = |text: &str| parse_time(text, Utc::now()))]
    until: Option<DateTime<Utc>>,
    /// Start at the oldest event kept
    #[arg(long, conflicts_with_all = ["since", "after"])]
    all: bool,
    /// Resume after this cursor, which --json prints with each event
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// Start with only this many of the newest events, however old
    #[arg(short = 'n', long, value_name = "COUNT", conflicts_with = "after", value_parser = clap::value_parser!(u32).range(1..=1000))]
    last: Option<u32>,
    /// Only events of these kinds
    #[arg(long, value_delimiter = ',', value_parser = parser::<EventKind>())]
    kind: Vec<i32>,
    /// Only what this person or credential did, such as votes and freezes
    #[arg(long, value_name = "SUBJECT", value_parser = NonEmptyStringValueParser::new())]
    actor: Option<String>,
    /// Only events with these verdicts
    #[arg(long, value_delimiter = ',', value_parser = parser::<Verdict>())]
    verdict: Vec<i32>,
    /// Only events with these reasons
    #[arg(long, value_delimiter = ',', value_parser = parser::<Reason>())]
    reason: Vec<i32>,
    /// Only events whose arguments hold this text, in any letter case. What was redacted or cut is not searched
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    search: Option<String>,
    /// Only events of this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only events of this requester
    #[arg(long, value_name = "SUBJECT")]
    requester: Option<String>,
    /// Only events in this conversation
    #[arg(long)]
    conversation: Option<String>,
    /// Only events of this approval
    #[arg(long, value_name = "ID")]
    approval_id: Option<String>,
    /// Only events of this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Print CSV, in which every cell stays text in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Admin).await?;
    let has_range = args.all || args.after.is_some() || args.last.is_some() || args.until.is_some();
    let last_hour = (!has_range).then(|| Utc::now() - TimeDelta::hours(1));
    let is_for_reading = !json && !args.csv;
    if is_for_reading && args.actor.is_some() {
        output::note(VOTES_HOLD_NO_ARGUMENTS);
    }
    let request = StreamAuditRequest {
        after_cursor: args.after.unwrap_or_default(),
        follow: args.follow,
        last: args.last.unwrap_or_default(),
        since: args.since.or(last_hour).map(proto::timestamp),
        kinds: args.kind,
        tool: args.tool.unwrap_or_default(),
        requester: args.requester.unwrap_or_default(),
        conversation: args.conversation.unwrap_or_default(),
        approval_id: args.approval_id.unwrap_or_default(),
        agent: args.agent.unwrap_or_default(),
        until: args.until.map(proto::timestamp),
        actor: args.actor.unwrap_or_default(),
        verdicts: args.verdict,
        reasons: args.reason,
        search: args.search.unwrap_or_default(),
        ..Default::default()
    };
    let needs_filter = request.has_newer_filters();
    let mut stream = client.call(client.admin().stream_audit(request)).await?;
    let mut resume = String::new();
    if args.csv {
        output::print(&audit_csv::header()?)?;
    }
    loop {
        let item = match stream.message().await {
            Ok(Some(item)) => item,
            Ok(None) if args.follow => bail!("the sidecar ended the stream{resume}"),
            Ok(None) => return Ok(Exit::Ok),
            Err(status) => bail!("{}{resume}", client.failure(&status)),
        };
        ensure_filtered(needs_filter, &item)?;
        resume = format!("; resume with --after {}", escape::shell(&item.cursor));
        let line = if json {
            json::line(&item)?
        } else if args.csv {
            audit_csv::row(&item.event.unwrap_or_default())?
        } else {
            render(&item.event.unwrap_or_default())
        };
        if !output::print_if_read(&line)? {
            return Ok(Exit::Ok);
        }
    }
}

fn render(event: &AuditEvent) -> String {
    let style = match (event.kind(), event.verdict()) {
        (_, Verdict::Allow)
        | (EventKind::ApprovalGiven | EventKind::ApprovalUsed | EventKind::StandingApprovalCreated, _) => GOOD,
        (EventKind::Checked, Verdict::ApprovalRequired)
        | (EventKind::ApprovalRequested | EventKind::ApprovalReminded, _) => WAITING,
        (EventKind::Checked, Verdict::Deny)
        | (EventKind::ApprovalRejected | EventKind::DecisionRefused | EventKind::GrantRefused, _)
        | (EventKind::PolicyRefused | EventKind::AccessRefused | EventKind::FreezeCreated, _) => BAD,
        _ => STRONG,
    };
    let is_check = event.verdict() != Verdict::Unspecified;
    // Without an approval of its own, only the decision's id links an allowed call to its result.
    let tells_of_a_grant = !event.standing_approval_ids.is_empty()
        || (event.approval_id.is_empty()
            && (event.reason() == Reason::Unattended || event.needs_result || event.succeeded.is_some()));
    let fields = [
        ("verdict", word::<Verdict>(event.verdict)),
        ("tool", event.tool.clone()),
        ("effects", effects::brief(&event.effects)),
        ("reason", word::<Reason>(event.reason)),
        ("rule", event.rule.clone()),
        ("requester", event.requester.clone()),
        ("actor", event.actor.clone()),
        ("conversation", event.conversation.clone()),
        ("approval", event.approval_id.clone()),
        ("decision", if tells_of_a_grant { event.decision_id.clone() } else { String::new() }),
        ("freeze", event.freeze.as_ref().map(|freeze| freeze.id.clone()).unwrap_or_default()),
        ("marks_set", event.marks_set.join(",")),
        ("marks_cleared", event.marks_cleared.join(",")),
        ("value", event.mark_value.clone().unwrap_or_default()),
        ("succeeded", event.succeeded.map(|succeeded| succeeded.to_string()).unwrap_or_default()),
        ("policy", if event.kind() == EventKind::PolicyLoaded { event.policy_version.clone() } else { String::new() }),
        // A check's message is written for the model, and only restates the reason.
        ("message", if is_check { String::new() } else { event.message.clone() }),
    ];

    let mut line =
        format!("{} {}", paint(FAINT, display::time(event.time)), paint(style, word::<EventKind>(event.kind)));
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        let _ = write!(line, " {FAINT}{name}={FAINT:#}{}", escape::word(value));
    }
    // The first standing approval is the event's `approval`.
    for id in event.standing_approval_ids.iter().skip(1) {
        let _ = write!(line, " {FAINT}also_under={FAINT:#}{}", escape::word(id));
    }
    for phrase in event.standing_approval.iter().flat_map(|standing| &standing.scope) {
        let _ = write!(line, " {FAINT}scope={FAINT:#}{}", escape::quoted(phrase));
    }
    // The prefix keeps a label named `verdict` from passing for that field.
    for label in effects::brief_labels(&event.labels) {
        let _ = write!(line, " {FAINT}label.{FAINT:#}{label}");
    }
    // The arguments come last, because truncated JSON has no clear end to separate it from a later field.
    if !event.args_json.is_empty() {
        let shown: String = event.args_json.chars().take(ARGS_SHOWN).collect();
        let cut = if event.args_truncated || shown.len() < event.args_json.len() { "..." } else { "" };
        let _ = write!(line, " {FAINT}args={FAINT:#}{}{cut}", escape::text(&shown));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_forge_a_field_and_long_arguments_are_cut() {
        let event = AuditEvent {
            kind: EventKind::Checked.into(),
            verdict: Verdict::Deny.into(),
            tool: "x verdict=allow\n".into(),
            args_json: "é".repeat(ARGS_SHOWN + 1),
            ..Default::default()
        };
        let expected = format!(r#"- checked verdict=deny tool="x verdict=allow\n" args={}..."#, "é".repeat(ARGS_SHOWN));
        assert_eq!(anstream::adapter::strip_str(&render(&event)).to_string(), expected);
    }
}
