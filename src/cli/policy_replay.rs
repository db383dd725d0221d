//! `sayso policy replay`

use std::path::PathBuf;

use anyhow::Result;
use sayso_core::{
    policy::{Policy, Sources},
    time::Time,
};
use serde_json::json;

use super::{
    Exit,
    display::{BAD, FAINT, GOOD, STRONG, WAITING, escape, output, paint},
    history::{AuditRange, each_event},
};
use crate::{
    authoring::replay::{ChangeKind, Replay},
    proto::{self, StreamAuditRequest},
};

#[derive(clap::Args)]
pub struct Args {
    /// The policy to try
    new_policy: PathBuf,
    #[command(flatten)]
    range: AuditRange,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let policy = Policy::load(&args.new_policy, &mut Sources::default())?;
    let (client, agent) = args.range.open().await?;
    let request = StreamAuditRequest {
        agent,
        since: args
            .range
            .since
            .map(|since| proto::timestamp((since - policy.rules.longest_memory()).max(Time::UNIX_EPOCH))),
        until: args.range.until.map(proto::timestamp),
        kinds: Replay::KINDS.map(Into::into).into(),
        ..Default::default()
    };
    let mut replay = Replay::since(args.range.since);
    each_event(&client, request, |item| replay.add(&policy, item.event.unwrap_or_default())).await?;
    replay.finish(&policy);
    if !json {
        return output::print(&render(&replay)).map(|()| Exit::Ok);
    }
    let changes = replay.changes.iter().map(|(change, calls)| json!({
        "tool": change.tool, "rule": change.rule, "before": change.before, "after": change.after, "count": calls.count,
        "example": {"requester": calls.requester, "args_json": calls.args_json},
    }));
    let unjudged =
        replay.unjudged.iter().map(|((tool, cause), count)| json!({"tool": tool, "cause": cause, "count": count}));
    output::print_json(
        &json!({"checks": replay.checks, "changes": Vec::from_iter(changes), "unjudged": Vec::from_iter(unjudged)}),
    )
    .map(|()| Exit::Ok)
}

fn render(replay: &Replay) -> String {
    let mut lines = Vec::new();
    let mut last_heading = String::new();
    for (change, calls) in &replay.changes {
        let heading = match change.kind {
            ChangeKind::Allowed => paint(BAD, "Newly allowed, with nobody asked"),
            ChangeKind::Approvable => paint(BAD, "Newly allowed, once approved"),
            ChangeKind::MayStand => paint(BAD, "An approval may newly stand"),
            ChangeKind::NoLongerStands => paint(WAITING, "An approval may no longer stand"),
            ChangeKind::OtherPeople => paint(WAITING, "Approved by other people"),
            ChangeKind::Held => paint(WAITING, "Newly held"),
            ChangeKind::Proposed => paint(WAITING, "Only proposed"),
            ChangeKind::Denied => paint(STRONG, "Newly denied"),
        };
        if std::mem::replace(&mut last_heading, heading.clone()) != heading {
            lines.push(heading);
        }
        let rule =
            if change.rule.is_empty() { String::new() } else { format!(", rule {}", escape::word(&change.rule)) };
        lines.push(format!(
            "{:>8}  {}{rule}: {} -> {}",
            calls.count,
            escape::word(&change.tool),
            change.before,
            change.after
        ));
        lines.push(paint(
            FAINT,
            format!("{:10}such as {} for {}", "", escape::text(&calls.args_json), escape::word(&calls.requester)),
        ));
    }
    lines.extend((!replay.unjudged.is_empty()).then(|| paint(WAITING, "Not judged")));
    lines.extend(
        replay.unjudged.iter().map(|((tool, cause), count)| format!("{count:>8}  {}: {cause}", escape::word(tool))),
    );
    let changed: u64 = replay.changes.values().map(|calls| calls.count).sum();
    let unjudged: u64 = replay.unjudged.values().sum();
    let style = if changed == 0 { GOOD } else { STRONG };
    lines.push(paint(
        style,
        format!("Of {} checks, {changed} would change and {unjudged} could not be judged.", replay.checks),
    ));
    lines.join("\n")
}
