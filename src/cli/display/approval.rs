//! An approval as a whole card, or as a row of a table.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{BAD, Fields, GOOD, STRONG, WAITING, diff, escape, paint, time, words::word};
use crate::proto::{self, Approval, ApprovalState, Choice, Level, Quorum, Role, Vote};

pub const COLUMNS: [&str; 7] = ["ID", "CODE", "STATE", "LEFT", "TOOL", "REQUESTER", "CONVERSATION"];

/// Shorter arguments read well on one line, and longer ones would grow too much when indented.
const INDENTED_LENGTHS: std::ops::Range<usize> = 61..64 * 1024;

pub fn is_open(approval: &Approval) -> bool {
    matches!(approval.state(), ApprovalState::Pending | ApprovalState::Approved)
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
    let context = approval.context.clone().unwrap_or_default();
    let path: Vec<_> = context.agent_path.iter().map(|name| escape::word(name)).collect();
    let level_style = if approval.level() == Level::Destructive { BAD } else { WAITING };
    let verified = if approval.requester_verified { " (verified)" } else { "" };

    let reason = match approval.reason_declared {
        true => format!("as the agent declares it: {}", escape::quoted(&approval.reason)),
        false => escape::text(&approval.reason).into_owned(),
    };
    let mut fields = Fields::new(15);
    fields
        .exact("tool", &paint(STRONG, escape::word(&approval.tool)))
        .prose("level", &paint(level_style, word::<Level>(approval.level)))
        .prose("reason", &reason)
        .exact("requester", &format!("{}{verified}", escape::word(&approval.requester)))
        .exact("conversation", &escape::word(&approval.conversation))
        .exact("agent", &escape::word(&approval.agent))
        .exact("agent path", &path.join(" > "));
    if !context.justification.is_empty() {
        fields.prose("justification", &format!("the model's own words: {}", escape::quoted(&context.justification)));
    }
    fields
        .exact("arguments", &indented(&escape::text(&approval.args_json)))
        .exact("preview", &approval.preview.as_ref().map(diff::render).unwrap_or_default())
        .prose("needs", &approval.quorum.as_ref().map(quorum).unwrap_or_default());
    for vote in &approval.votes {
        fields.prose("vote", &describe(vote));
    }
    if let Some(left) = time_left(approval, now) {
        let purpose = if approval.state() == ApprovalState::Pending { "answer" } else { "run" };
        fields.prose("time left", &format!("{left} to {purpose}"));
    }
    if !approval.repeats_id.is_empty() {
        fields.prose("warning", &paint(BAD, format!("this already ran, as {}", escape::word(&approval.repeats_id))));
    }
    if approval.propose_only {
        fields.prose("note", "a proposal: approving records an opinion, and the call never runs");
    }
    if approval.abridged {
        fields.prose("note", "abridged: the arguments and preview are left out or redacted");
    }
    let code = paint(STRONG, escape::word(&approval.code));
    format!("{code}  {}  {}\n{}", state(approval), escape::word(&approval.id), fields.render())
}

fn time_left(approval: &Approval, now: DateTime<Utc>) -> Option<String> {
    let end = approval.expire_time.and_then(proto::time).filter(|_| is_open(approval))?;
    let seconds = (end - now).num_seconds().try_into().unwrap_or(0);
    Some(humantime::format_duration(Duration::from_secs(seconds)).to_string().replace(' ', ""))
}

fn quorum(quorum: &Quorum) -> String {
    let people = if quorum.others == 1 { "person" } else { "people" };
    let others = format!("{} other {people} with at least the {} role", quorum.others, word::<Role>(quorum.role));
    match (quorum.requester, quorum.others) {
        (true, 0) => "the requester".into(),
        (true, _) => format!("the requester and {others}"),
        (false, _) => others,
    }
}

fn describe(vote: &Vote) -> String {
    let said = if vote.message.is_empty() { String::new() } else { format!(": {}", escape::quoted(&vote.message)) };
    format!("{} by {} at {}{said}", word::<Choice>(vote.choice), escape::word(&vote.subject), time(vote.time))
}

/// Adds white space to compact JSON and changes nothing else. A parser would round numbers or reorder keys.
fn indented(json: &str) -> String {
    if !INDENTED_LENGTHS.contains(&json.len()) {
        return json.to_owned();
    }
    let mut text = String::new();
    let (mut depth, mut in_string, mut escaped, mut previous) = (0_usize, false, false, ' ');
    for c in json.chars() {
        if in_string {
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else {
            let (opened, closes) = (matches!(previous, '{' | '['), matches!(c, '}' | ']'));
            depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
            if opened != closes || previous == ',' {
                text.push('\n');
                text.push_str(&"  ".repeat(depth));
            } else if previous == ':' {
                text.push(' ');
            }
            in_string = c == '"';
        }
        text.push(c);
        previous = c;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_keeps_numbers_order_and_strings() {
        let json = r#"{"z":123456789012345678901234567890,"a":[1e+30,{},[]],"s":"a\\","t":"\",{:[ "}"#;
        let expected = r#"{
  "z": 123456789012345678901234567890,
  "a": [
    1e+30,
    {},
    []
  ],
  "s": "a\\",
  "t": "\",{:[ "
}"#;
        assert_eq!(indented(json), expected);
    }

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
