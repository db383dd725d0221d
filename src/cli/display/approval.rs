//! An approval as a whole card, or as a row of a table.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use chrono::{DateTime, Utc};

use super::{BAD, FAINT, Fields, GOOD, STRONG, WAITING, escape, paint, table, time, words::word};
use crate::{
    approvers::{
        card::{Card, LOOKALIKE_WARNING, Status, Vote, quote},
        diff::{Kind, Line},
        effects,
    },
    proto::{self, Approval, ApprovalState, Level},
};

const COLUMNS: [&str; 7] = ["ID", "CODE", "STATE", "LEFT", "TOOL", "REQUESTER", "CONVERSATION"];

/// Lays out a table. It has a column for effects, or for labels, only if some approval has them.
pub fn list(approvals: &[Approval], now: DateTime<Utc>) -> String {
    let has_effects = approvals.iter().any(|approval| !approval.effects.is_empty());
    let has_labels = approvals.iter().any(|approval| !approval.labels.is_empty());
    let [id, code, state, left, tool, requester, conversation] = COLUMNS;
    let effects = if has_effects { "EFFECTS" } else { "" };
    let labels = if has_labels { "LABELS" } else { "" };
    let cells = |approval| {
        let [id, code, state, left, tool, requester, conversation] = row(approval, now);
        let [effects, labels] = effects_and_labels(approval);
        [id, code, state, left, tool, requester, conversation, effects, labels]
    };
    table([id, code, state, left, tool, requester, conversation, effects, labels], approvals.iter().map(cells))
}

/// The cells that follow a [`row`]. Each is empty if the call has none.
pub fn effects_and_labels(approval: &Approval) -> [String; 2] {
    [
        if approval.effects.is_empty() { String::new() } else { escape::quoted(&effects::brief(&approval.effects)) },
        effects::brief_labels(&approval.labels).join(" "),
    ]
}

pub fn row(approval: &Approval, now: DateTime<Utc>) -> [String; 7] {
    [
        escape::word(&approval.id),
        escape::word(&approval.code),
        word::<ApprovalState>(approval.state),
        time_left(approval, now).unwrap_or_else(|| "-".into()),
        escape::word(&approval.tool),
        escape::word(&approval.requester),
        escape::word(&approval.conversation),
    ]
}

pub fn state(approval: &Approval) -> String {
    let style = match approval.state() {
        ApprovalState::Pending => WAITING,
        ApprovalState::Approved | ApprovalState::Used => GOOD,
        _ => BAD,
    };
    paint(style, word::<ApprovalState>(approval.state))
}

/// Everything that a person needs in order to decide.
pub fn card(approval: &Approval, now: DateTime<Utc>) -> String {
    let card = Card::of(approval);
    let mut fields = Fields::new(15);
    let outline = &card.outline;
    let level_style = if approval.level() == Level::Destructive { BAD } else { WAITING };
    fields
        .exact("effects", &card.effects.join("\n"))
        .exact("tool", &paint(STRONG, &outline.tool))
        .prose("level", &paint(level_style, &outline.level))
        .prose("reason", &card.attributed_reason())
        .exact("requester", &card.attributed_requester())
        .exact("conversation", &outline.conversation)
        .exact("agent", &card.agent)
        .exact("agent path", &card.agent_path.join(" > "))
        .exact("labels", &card.labels.join("\n"));
    if !card.justification.is_empty() {
        fields.prose("justification", &format!("the model's own words: {}", quote(&card.justification)));
    }
    fields.exact("arguments", &card.arguments).exact("preview", &diff(&card.diff)).prose("needs", &card.needs);
    for vote in &outline.votes {
        fields.prose("vote", &describe(vote));
    }
    if let Some(left) = time_left(approval, now) {
        let purpose = if outline.status == Status::Waiting { "answer" } else { "run" };
        fields.prose("time left", &format!("{left} to {purpose}"));
    }
    if let Some(result) = &approval.result {
        fields.prose(
            "result",
            &format!("{}{}", if result.succeeded { "succeeded" } else { "failed" }, quoted_suffix(&card.summary)),
        );
    }
    if let Some(earlier) = &outline.already_ran {
        fields.prose("warning", &paint(BAD, format!("this already ran, as {earlier}")));
    }
    if card.has_lookalike {
        fields.prose("warning", &paint(BAD, LOOKALIKE_WARNING));
    }
    if outline.proposal {
        fields.prose("note", "a proposal: approving records an opinion, and the call never runs");
    }
    if card.abridged {
        fields.prose("note", "abridged: the arguments and preview are left out or redacted");
    }
    format!("{}  {}  {}\n{}", paint(STRONG, &outline.code), state(approval), outline.id, fields.render())
}

pub fn diff(lines: &[Line]) -> String {
    let style = |line: &Line| match line.kind {
        Kind::Removed => AnsiColor::Red.on_default(),
        Kind::Added => AnsiColor::Green.on_default(),
        Kind::Same => Style::new(),
        Kind::Note => FAINT,
    };
    lines.iter().map(|line| paint(style(line), line)).collect::<Vec<_>>().join("\n")
}

fn time_left(approval: &Approval, now: DateTime<Utc>) -> Option<String> {
    let end = approval.expire_time.and_then(proto::time).filter(|_| Status::of(approval).is_open())?;
    let seconds = (end - now).num_seconds().try_into().unwrap_or(0);
    Some(humantime::format_duration(Duration::from_secs(seconds)).to_string().replace(' ', ""))
}

fn quoted_suffix(message: &str) -> String {
    if message.is_empty() { String::new() } else { format!(": {}", quote(message)) }
}

fn describe(vote: &Vote) -> String {
    let choice = if vote.approves { "approve" } else { "reject" };
    let when = time(Some(proto::timestamp(vote.time)));
    format!("{choice} by {} at {when}{}", vote.subject, quoted_suffix(&vote.message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{Choice, Quorum, Role, Vote};

    #[test]
    fn the_card_shows_the_quorum_votes_and_time_left() {
        let now = DateTime::UNIX_EPOCH;
        let vote = Vote {
            subject: "bob@example.com".into(),
            choice: Choice::Approve.into(),
            message: "fine\nby me".into(),
            time: Some(proto::timestamp(now)),
        };
        let approval = Approval {
            state: ApprovalState::Pending.into(),
            quorum: Some(Quorum { requester: true, others: 2, role: Role::Admin.into() }),
            votes: vec![vote],
            expire_time: Some(proto::timestamp(now + Duration::from_secs(90))),
            ..Default::default()
        };
        // The test's own terminal, if it has one, decides where lines break.
        let card = card(&approval, now).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(card.contains("needs the requester and 2 other people with at least the admin role"), "{card}");
        assert!(card.contains(r#"vote approve by bob@example.com at 1970-01-01T00:00:00Z: "fine\nby me""#), "{card}");
        assert!(card.contains("time left 1m30s to answer"), "{card}");
    }
}
