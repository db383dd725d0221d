//! An approval as a whole card, or as a row of a table.

use anstyle::{AnsiColor, Style};
use chrono::{DateTime, Utc};

use super::{BAD, FAINT, Fields, GOOD, STRONG, WAITING, duration, escape, paint, time, time_until, words::word};
use crate::{
    approvers::{
        arguments,
        card::{Card, Freeze, LOOKALIKE_WARNING, Status, Vote, quote},
        change::{Change, Edit},
        diff::{Kind, Line},
        effects,
    },
    proto::{self, Approval, ApprovalState, Level},
};

pub const LABEL_WIDTH: usize = 15;

/// The cells that follow a [`row`]. Each is empty if the call has none.
pub fn effects_and_labels(approval: &Approval) -> [String; 2] {
    // An effect may respell a secret, as when it resolves a path, and masking then misses it.
    let shows_effects = !approval.effects.is_empty() && !approval.holds_secret;
    [
        if shows_effects { escape::quoted(&effects::brief(&approval.effects)) } else { String::new() },
        effects::brief_labels(&approval.labels).join(" "),
    ]
}

/// Whom a pending approval waits for, in words that are not yet escaped.
pub fn awaited(approval: &Approval) -> Option<String> {
    let is_waiting = Status::of(approval) == Status::Waiting && !approval.waiting_for.is_empty();
    is_waiting.then(|| approval.waiting_for.join(", and "))
}

/// Like [`awaited`], unless it is only the requester, whom a row already names.
pub fn others_awaited(approval: &Approval) -> Option<String> {
    awaited(approval).filter(|people| *people != approval.requester)
}

pub fn row(approval: &Approval, now: DateTime<Utc>) -> [String; 7] {
    [
        escape::word(&approval.id),
        escape::word(&approval.code),
        state_word(approval),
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
    paint(style, state_word(approval))
}

/// The API files a changed call under rejected, which is not what its approver said.
fn state_word(approval: &Approval) -> String {
    if approval.changed_to_id.is_empty() { word::<ApprovalState>(approval.state) } else { "changed".into() }
}

/// Everything that a person needs in order to decide.
pub fn card(approval: &Approval, now: DateTime<Utc>) -> String {
    let card = Card::of(approval);
    let mut fields = Fields::new(LABEL_WIDTH);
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
        fields.prose("vote", &describe(vote, outline.changed_to.is_some()));
    }
    fields.prose("waiting for", &outline.waiting_for.join(", and "));
    if let Some(start) = outline.step_in_time {
        let wait = duration(time_until(start, now));
        fields.prose("stand-ins", &format!("may answer in {wait}, from {}", time(Some(proto::timestamp(start)))));
    }
    if let Some(deadline) = outline.deadline {
        let purpose = if outline.status == Status::Waiting { "answer" } else { "run" };
        fields.prose("time left", &format!("{} to {purpose}", duration(time_until(deadline, now))));
    }
    if let Some(result) = &approval.result {
        fields.prose(
            "result",
            &format!("{}{}", if result.succeeded { "succeeded" } else { "failed" }, quoted_suffix(&card.summary)),
        );
    }
    fields.exact("changed from", outline.changed_from.as_deref().unwrap_or_default());
    fields.exact("changed to", outline.changed_to.as_deref().unwrap_or_default());
    if outline.stands {
        fields.prose("note", "it was allowed to stand; `sayso standing list` says whether it still does");
    }
    for warning in warnings(&card) {
        fields.prose("warning", &paint(BAD, warning));
    }
    if outline.proposal {
        fields.prose("note", "a proposal: approving records an opinion, and the call never runs");
    }
    if card.abridged {
        fields.prose("note", "abridged: the arguments and preview are left out or redacted");
    }
    format!("{}  {}  {}\n{}", paint(STRONG, &outline.code), state(approval), outline.id, fields.render())
}

pub fn warnings(card: &Card) -> Vec<String> {
    let rejected = card.outline.earlier_rejection.as_ref().map(|Vote { subject, message, time: when, .. }| {
        let saying = if message.is_empty() { String::new() } else { format!(", saying {}", quote(message)) };
        let when = time(Some(proto::timestamp(*when)));
        format!("this same call was rejected by {subject} at {when}{saying}")
    });
    let ran = card.outline.already_ran.as_ref().map(|earlier| format!("this already ran, as {earlier}"));
    let lookalike = card.has_lookalike.then(|| LOOKALIKE_WARNING.to_owned());
    let frozen = card.outline.freeze.as_ref().map(|Freeze { note, end }| {
        let until = end.map(|end| format!(" until {}", time(Some(proto::timestamp(end))))).unwrap_or_default();
        format!("a freeze stops this call{until}, whatever is answered: {}", quote(note))
    });
    [frozen, rejected, ran, lookalike].into_iter().flatten().chain(card.outline.mark_notes.clone()).collect()
}

/// What a person is about to approve in a held call's place.
pub fn change(change: &Change) -> String {
    let mut fields = Fields::new(LABEL_WIDTH);
    let value =
        |json: &Option<String>| json.as_deref().map_or("(not set)".into(), |json| escape::text(json).into_owned());
    for Edit { name, old, new } in &change.edits {
        fields.exact("argument", &paint(STRONG, escape::word(name)));
        fields.exact("  old", &paint(AnsiColor::Red.on_default(), value(old)));
        fields.exact("  new", &paint(AnsiColor::Green.on_default(), value(new)));
    }
    fields.exact("new arguments", &arguments::readable(&change.args_json));
    format!("{}\n{}", paint(STRONG, "Your change, which the policy will judge as a new call:"), fields.render())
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
    Some(duration(time_until(end, now)))
}

fn quoted_suffix(message: &str) -> String {
    if message.is_empty() { String::new() } else { format!(": {}", quote(message)) }
}

fn describe(vote: &Vote, was_changed: bool) -> String {
    let choice = match (vote.approves, was_changed) {
        (true, _) => "approve",
        (false, true) => "change",
        (false, false) => "reject",
    };
    let when = time(Some(proto::timestamp(vote.time)));
    format!("{choice} by {} at {when}{}", vote.subject, quoted_suffix(&vote.message))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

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
            quorum: Some(Quorum { requester: true, others: 2, role: Role::Admin.into(), ..Quorum::default() }),
            votes: vec![vote],
            expire_time: Some(proto::timestamp(now + Duration::from_secs(90))),
            ..Default::default()
        };
        // The test's own terminal, if it has one, decides where lines break.
        let card = card(&approval, now).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(card.contains("needs the requester and 2 other people with at least the admin role"), "{card}");
        assert!(card.contains(r#"vote approve by bob@example.com at 1970-01-01T00:00:00Z: │ fine │ by me"#), "{card}");
        assert!(card.contains("time left 1m30s to answer"), "{card}");
    }
}
