//! What a person is shown of an approval, in a terminal, the console or a chat. All its text is escaped.

use sayso_core::time::Time;
use serde::Serialize;

use super::{arguments, diff, effects};
use crate::{
    client::escape,
    proto::{self, Approval, ApprovalState, Choice, Level, words::word},
};

/// The characters of the arguments that a row of a list shows.
const GLIMPSE_CHARS: usize = 160;

pub const LOOKALIKE_WARNING: &str =
    r"A name here has letters that only look like the usual ones. Each is spelt out as \u and its code.";

const NOT_WHOLE: &str = "Part of this call cannot be shown just now, so it cannot be approved here.";

/// The part of a card that a row of a list shows.
#[derive(Serialize)]
pub struct Outline {
    pub id: String,
    pub code: String,
    pub status: Status,
    /// The status as a sentence.
    pub headline: String,
    pub tool: String,
    pub level: String,
    pub requester: String,
    pub conversation: String,
    /// The start of the effects, in words.
    pub effects_glimpse: String,
    pub labels_glimpse: String,
    /// The start of the arguments, with secrets masked.
    pub glimpse: String,
    pub votes: Vec<Vote>,
    pub create_time: Time,
    /// The last moment to answer or, for an approved call that nothing stops, to run.
    pub deadline: Option<Time>,
    /// The earlier approval under which this same call already ran.
    pub already_ran: Option<String>,
    pub proposal: bool,
    /// While it waits: the votes that it lacks, in words that follow "Waiting for".
    pub waiting_for: Vec<String>,
    /// When stand-ins may begin to give the requester's vote, while that is still to come.
    pub step_in_time: Option<Time>,
    /// The vote by which this same call was rejected within the last day.
    pub earlier_rejection: Option<Vote>,
    /// While it is open: sentences about the marks that made it need people.
    pub mark_notes: Vec<String>,
    /// The approvals into which, and from which, a person changed this call.
    pub changed_to: Option<String>,
    pub changed_from: Option<String>,
    /// It was allowed to stand, though that may have ended since.
    pub stands: bool,
    /// It stops the call, whatever people answer.
    pub freeze: Option<Freeze>,
    /// While it is open, and where a person's own credential asked.
    pub permissions: Option<Permissions>,
    /// How many reminders have fallen due.
    pub reminders: u32,
}

#[derive(Serialize)]
pub struct Freeze {
    pub note: String,
    pub end: Option<Time>,
}

/// What the reader can do about an approval.
#[derive(Serialize)]
pub struct Permissions {
    pub approve: bool,
    /// A sentence, where they cannot approve.
    pub why_not: String,
    pub stand: bool,
    pub change: bool,
    pub reject: bool,
}

/// Everything that a person needs in order to decide.
#[derive(Serialize)]
pub struct Card {
    #[serde(flatten)]
    pub outline: Outline,
    /// One sentence, with a line for each effect.
    pub effects: Vec<String>,
    /// Each is `name=value`.
    pub labels: Vec<String>,
    /// Completes "This action ...".
    pub reason: String,
    /// The reason is the agent's, not the policy's.
    pub reason_declared: bool,
    pub requester_verified: bool,
    pub agent: String,
    pub agent_path: Vec<String>,
    /// The model's own words. These, the arguments, the summary and a vote's message may have several lines.
    pub justification: String,
    pub arguments: String,
    pub diff: Vec<diff::Line>,
    /// Who must approve.
    pub needs: String,
    pub holds_secret: bool,
    /// A word or a host name in the call has letters that only look like the usual ones.
    pub has_lookalike: bool,
    /// Part of the call is missing, so it must not be approved from this card.
    pub abridged: bool,
    /// What was reported of its result.
    pub summary: String,
    /// What an approver may let stand, while it is open and does not stand yet.
    pub offer: Option<Offer>,
}

#[derive(Serialize)]
pub struct Offer {
    #[serde(flatten)]
    pub scope: Scope,
    pub max_seconds: u64,
    pub max_calls: u32,
}

/// The later calls that an approval covers if it stands.
#[derive(Serialize)]
pub struct Scope {
    pub rule: String,
    /// The rule's globs. There are none where it is for every tool.
    pub tools: Vec<String>,
    /// They hold the agent's text, so each is in quotes that it cannot close, and is to be shown apart.
    pub phrases: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Waiting,
    Approved,
    /// The agent was allowed to run it, and has reported no result. Some never do.
    Used,
    Succeeded,
    Failed,
    Rejected,
    Expired,
    Cancelled,
}

#[derive(Serialize)]
pub struct Vote {
    pub subject: String,
    pub approves: bool,
    pub message: String,
    pub time: Time,
}

impl Status {
    pub fn of(approval: &Approval) -> Self {
        match (approval.state(), &approval.result) {
            (ApprovalState::Pending, _) => Self::Waiting,
            (ApprovalState::Approved, _) => Self::Approved,
            (ApprovalState::Used, None) => Self::Used,
            (ApprovalState::Used, Some(result)) if result.succeeded => Self::Succeeded,
            (ApprovalState::Used, Some(_)) => Self::Failed,
            (ApprovalState::Rejected, _) => Self::Rejected,
            (ApprovalState::Cancelled, _) => Self::Cancelled,
            (ApprovalState::Expired | ApprovalState::Unspecified, _) => Self::Expired,
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Approved)
    }
}

impl Scope {
    pub fn new(rule: &str, tools: &[String], phrases: &[String]) -> Self {
        Self {
            rule: escape::word(rule),
            tools: tools.iter().map(|glob| escape::word(glob)).collect(),
            phrases: phrases.iter().map(|phrase| escape::quoted(phrase)).collect(),
        }
    }
}

impl Offer {
    pub fn of(approval: &Approval) -> Option<Self> {
        let offer = approval.offer.as_ref().filter(|_| Status::of(approval).is_open() && !approval.stands)?;
        Some(Self {
            scope: Scope::new(&offer.rule, &offer.tools, &offer.scope),
            max_seconds: offer.max_duration?.seconds.try_into().ok()?,
            max_calls: offer.max_calls,
        })
    }
}

/// Returns the arguments with their secrets masked. They are not yet escaped.
pub fn masked_arguments(approval: &Approval) -> &str {
    if approval.masked_args_json.is_empty() { &approval.args_json } else { &approval.masked_args_json }
}

fn text(value: &str) -> String {
    escape::text(value).into_owned()
}

fn time(timestamp: Option<prost_types::Timestamp>) -> Time {
    timestamp.and_then(proto::time).unwrap_or_default()
}

impl Outline {
    pub fn of(approval: &Approval) -> Self {
        let vote = |vote: &proto::Vote| Vote {
            subject: escape::word(&vote.subject),
            approves: vote.choice() == Choice::Approve,
            message: escape::lines(&vote.message),
            time: time(vote.time),
        };
        let status = Status::of(approval);
        let votes: Vec<_> = approval.votes.iter().map(vote).collect();
        let is_waiting = status == Status::Waiting;
        let may_run = status == Status::Approved && !approval.propose_only && approval.freeze.is_none();
        let id = |id: &str| Some(text(id)).filter(|id| !id.is_empty());
        Self {
            id: text(&approval.id),
            code: text(&approval.code),
            status,
            headline: headline(approval, status, &votes),
            tool: escape::word(&approval.tool),
            level: word::<Level>(approval.level),
            requester: escape::word(&approval.requester),
            conversation: escape::word(&approval.conversation),
            effects_glimpse: text(&effects::brief(&approval.effects)),
            labels_glimpse: escape::truncate(&effects::brief_labels(&approval.labels).join(" "), GLIMPSE_CHARS),
            glimpse: text(&escape::truncate(masked_arguments(approval), GLIMPSE_CHARS)),
            votes,
            create_time: time(approval.create_time),
            deadline: (is_waiting || may_run).then(|| time(approval.expire_time)),
            already_ran: id(&approval.repeats_id),
            proposal: approval.propose_only,
            waiting_for: approval.waiting_for.iter().filter(|_| is_waiting).map(|people| text(people)).collect(),
            step_in_time: approval.step_in_time.and_then(proto::time).filter(|_| is_waiting && !approval.may_step_in),
            earlier_rejection: approval.earlier_rejection.as_ref().map(vote),
            mark_notes: approval.mark_notes.iter().filter(|_| status.is_open()).map(|note| text(note)).collect(),
            changed_to: id(&approval.changed_to_id),
            changed_from: id(&approval.changed_from_id),
            stands: approval.stands,
            freeze: approval
                .freeze
                .as_ref()
                .map(|freeze| Freeze { note: text(&freeze.note), end: freeze.expire_time.and_then(proto::time) }),
            permissions: approval.permissions.as_ref().map(|may| Permissions {
                approve: may.approve && !approval.abridged,
                why_not: if may.approve && approval.abridged { NOT_WHOLE.into() } else { text(&may.why_not) },
                stand: may.stand && !approval.abridged,
                change: may.approve && approval.changeable,
                reject: may.reject,
            }),
            reminders: approval.reminders,
        }
    }
}

fn headline(approval: &Approval, status: Status, votes: &[Vote]) -> String {
    let by = |approves| {
        votes.iter().filter(|vote| vote.approves == approves).map(|vote| vote.subject.as_str()).collect::<Vec<_>>()
    };
    let needed = approval.quorum.as_ref().map_or(1, |quorum| usize::from(quorum.requester) + quorum.others as usize);
    // Enough votes may still be the wrong people's, which only the sidecar can tell.
    let is_met = by(true).len() >= needed && approval.waiting_for.is_empty();
    let yes = by(true).join(", ");
    match status {
        Status::Waiting if yes.is_empty() => "Waiting for approval".into(),
        Status::Waiting => format!("Waiting for more approvals; approved so far by {yes}"),
        Status::Approved | Status::Expired if approval.propose_only && is_met => {
            format!("Approved by {yes}, as a proposal that does not run")
        }
        Status::Approved if approval.freeze.is_some() => format!("Approved by {yes}, but a freeze stops it"),
        Status::Approved => format!("Approved by {yes}; not run yet"),
        Status::Used => format!("Allowed to run, with no result reported; approved by {yes}"),
        Status::Succeeded => format!("Succeeded; approved by {yes}"),
        Status::Failed => format!("Failed; approved by {yes}"),
        Status::Rejected if !approval.changed_to_id.is_empty() => {
            format!("Changed into another call by {}; this one did not run", by(false).join(", "))
        }
        Status::Rejected => format!("Rejected by {}", by(false).join(", ")),
        Status::Expired if is_met => format!("Expired without running; approved by {yes}"),
        Status::Expired => "Expired without approval; it did not run".into(),
        Status::Cancelled => "Withdrawn by the agent; it did not run".into(),
    }
}

impl Card {
    pub fn of(approval: &Approval) -> Self {
        let context = approval.context.clone().unwrap_or_default();
        let preview = approval.preview.iter().flat_map(|preview| [&preview.before, &preview.after]);
        let mut texts = [&approval.tool, &approval.requester, &approval.args_json]
            .into_iter()
            .chain(preview)
            .chain(&approval.effects)
            .chain(approval.offer.iter().flat_map(|offer| &offer.scope))
            .chain(approval.labels.values());
        Self {
            outline: Outline::of(approval),
            effects: effects::escaped_lines(&approval.effects),
            labels: effects::labels(&approval.labels),
            reason: text(&approval.reason),
            reason_declared: approval.reason_declared,
            requester_verified: approval.requester_verified,
            agent: escape::word(&approval.agent),
            agent_path: context.agent_path.iter().map(|name| escape::word(name)).collect(),
            justification: escape::lines(&context.justification),
            arguments: arguments::readable(&approval.args_json),
            diff: approval.preview.as_ref().map(diff::lines).unwrap_or_default(),
            needs: approval.quorum.as_ref().map(|quorum| text(&quorum.to_core().to_string())).unwrap_or_default(),
            holds_secret: approval.holds_secret,
            has_lookalike: texts.any(|text| escape::has_lookalike(text)),
            abridged: approval.abridged,
            summary: approval
                .result
                .as_ref()
                .map(|result| escape::lines(result.summary.trim_end()))
                .unwrap_or_default(),
            offer: Offer::of(approval),
        }
    }

    /// Returns the reason, and says so if it comes from the agent and not from the policy.
    pub fn attributed_reason(&self) -> String {
        if self.reason_declared {
            format!("as the agent declares it: {}", quote(&self.reason))
        } else {
            self.reason.clone()
        }
    }

    pub fn attributed_requester(&self) -> String {
        format!("{}{}", self.outline.requester, if self.requester_verified { " (verified)" } else { "" })
    }
}

/// Puts text that is already escaped in double quotes, which nothing inside can close. Text of several lines
/// starts on a new one, and is [`barred`].
pub fn quote(escaped: &str) -> String {
    if escaped.contains('\n') {
        return format!("\n{}", barred(escaped, ""));
    }
    format!("\"{}\"", escaped.replace("\\\"", "\\\\\"").replace('"', "\\\""))
}

/// Puts a bar before each line of text that is already escaped, so that none can pass for anything else.
pub fn barred(escaped: &str, indent: &str) -> String {
    let bar = |line: &str| format!("{indent}│{}{line}", if line.is_empty() { "" } else { " " });
    escaped.split('\n').map(bar).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expired_call_was_approved_only_if_it_lacked_nobody() {
        let vote = |subject: &str| proto::Vote {
            subject: subject.into(),
            choice: Choice::Approve.into(),
            ..Default::default()
        };
        let approved = Approval {
            state: ApprovalState::Expired.into(),
            quorum: Some(proto::Quorum { requester: true, others: 1, ..Default::default() }),
            votes: vec![vote("bob"), vote("carol")],
            ..Default::default()
        };
        assert_eq!(Outline::of(&approved).headline, "Expired without running; approved by bob, carol");
        let short = Approval { waiting_for: vec!["1 of group:dba".into()], ..approved };
        assert_eq!(Outline::of(&short).headline, "Expired without approval; it did not run");
    }
}
