//! `sayso audit show`: one call's story, as Markdown for a postmortem.

use anyhow::{Result, ensure};

use super::{
    Exit, Refusal,
    connection::{Client, Connection, Credential},
    display::{self, escape, json, output, words::word},
    history::each_event,
    lookup::{self, ApprovalRef},
};
use crate::{
    approvers::{diff, effects},
    proto::{self, AuditEvent, EventKind, Level, Reason, StreamAuditRequest, Verdict},
};

/// How much of a covered call's arguments fits a cell of the timeline.
const COVERED_ARGS_CHARS: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// An approval's id or code, or a check's decision_id
    id: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Admin).await?;
    let mut events = Vec::new();
    let approval_id = match ApprovalRef::parse(&args.id) {
        Ok(ApprovalRef::Id(id)) => Some(id),
        Ok(code) => lookup::find(&client, &[code], None).await?.pop().map(|approval| approval.id),
        Err(_) => {
            ensure!(!args.id.trim().is_empty(), "the id is empty");
            events = read(&client, StreamAuditRequest { decision_id: args.id.clone(), ..Default::default() }).await?;
            // A standing approval's story is that of another call, the one that a person was asked about.
            let own = events.iter().filter(|event| event.standing_approval_ids.is_empty());
            own.map(|event| event.approval_id.clone()).find(|id| !id.is_empty())
        }
    };
    if let Some(approval_id) = approval_id {
        events = read(&client, StreamAuditRequest { approval_id, ..Default::default() }).await?;
    }
    let Some(first) = events.iter().find(|event| !event.args_json.is_empty()).or(events.first()) else {
        return Err(Refusal::new(format!("the audit holds nothing about {}; see `sayso audit tail`", args.id)).into());
    };
    if json {
        events.iter().try_for_each(|event| output::print(&json::line(event)?))
    } else {
        output::print(&markdown(first, &events))
    }
    .map(|()| Exit::Ok)
}

async fn read(client: &Client, request: StreamAuditRequest) -> Result<Vec<AuditEvent>> {
    let mut events = Vec::new();
    each_event(client, request, |item| events.extend(item.event)).await?;
    // In a fleet, the event of a read may reach the database after that of a later write.
    events.sort_by_key(|event| event.time.and_then(proto::time));
    Ok(events)
}

/// Returns a run of backticks that is longer than any in the text.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

/// Formats text as inline code, in which nothing is a link, a mention or a tag, and which cannot end a table's cell.
fn code(text: &str) -> String {
    let fence = fence(text, 1);
    let text = escape::text(text).replace('|', r"\u007c");
    let gap = if fence.len() > 1 { " " } else { "" };
    if text.is_empty() { text } else { format!("{fence}{gap}{text}{gap}{fence}") }
}

fn block(title: &str, language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("\n## {title}\n\n{fence}{language}\n{text}\n{fence}")
}

fn markdown(call: &AuditEvent, events: &[AuditEvent]) -> String {
    let context = call.context.clone().unwrap_or_default();
    let facts = [
        ("Effects", code(&effects::lines(&call.effects).join(", "))),
        ("Level", word::<Level>(call.level)),
        ("Requester", code(&call.requester) + if call.requester_verified { " (verified)" } else { "" }),
        ("Agent", code(&[vec![call.agent.clone()], context.agent_path].concat().join(" > "))),
        ("Conversation", code(&call.conversation)),
        ("Labels", code(&effects::labels(&call.labels).join(" "))),
        match &call.standing_approval_ids[..] {
            [] => ("Approval", code(&call.approval_id)),
            ids => ("Standing approvals", code(&ids.join(" "))),
        },
        (
            "Needed",
            call.quorum
                .as_ref()
                .map(|quorum| escape::text(&quorum.to_core().to_string()).to_string())
                .unwrap_or_default(),
        ),
        ("Policy", code(&call.policy_version)),
        ("The model's own words", code(&context.justification)),
    ];
    let mut lines = vec![format!("# {}\n", code(&call.tool))];
    lines.extend(
        facts.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("- **{label}:** {value}")),
    );
    lines.push(block(
        if call.args_truncated { "Arguments, cut short" } else { "Arguments" },
        "json",
        &escape::text(&call.args_json),
    ));
    lines.extend(call.preview.as_ref().map(|preview| block("Preview", "diff", &diff::plain(&diff::lines(preview)))));
    lines.push("\n## Timeline\n\n| Time (UTC) | After | Event | By | Detail |\n|---|---|---|---|---|".into());
    let time = |event: &AuditEvent| event.time.and_then(proto::time).unwrap_or_default();
    let start = events.first().map(time).unwrap_or_default();
    lines.extend(events.iter().map(|event| {
        let after = (time(event) - start).as_seconds_f64();
        let kind = word::<EventKind>(event.kind).replace('_', " ");
        format!("| {} | {after:.1}s | {kind} | {} | {} |", display::time(event.time), code(&event.actor), detail(event))
    }));
    lines.join("\n")
}

fn detail(event: &AuditEvent) -> String {
    let phrases = event.standing_approval.iter().flat_map(|standing| &standing.scope);
    let scope: Vec<_> = phrases.map(|phrase| code(&escape::quoted(phrase))).collect();
    // A later call that ran under this approval has arguments of its own.
    let is_covered = !event.standing_approval_ids.is_empty();
    let parts = [
        word::<Verdict>(event.verdict).replace('_', " "),
        word::<Reason>(event.reason).replace('_', " "),
        if event.rule.is_empty() { String::new() } else { format!("rule {}", code(&event.rule)) },
        event.succeeded.map_or("", |succeeded| if succeeded { "succeeded" } else { "failed" }).into(),
        if scope.is_empty() { String::new() } else { format!("scope {}", scope.join(" ")) },
        if is_covered { code(&escape::truncate(&event.args_json, COVERED_ARGS_CHARS)) } else { String::new() },
        code(&event.message),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}
