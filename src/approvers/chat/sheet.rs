//! A card as a chat can show it: plain text, of a size that both services take, with no secret in it.

use sayso_core::{
    call::{Redactor, Secrets},
    digest::sha256,
    time::Time,
};
use serde::Serialize;

use crate::{
    approvers::{
        card::{Card, LOOKALIKE_WARNING, Status, quote},
        diff,
    },
    client::escape::{self, cut},
    proto::Approval,
};

/// The most that a call may weigh and still be shown whole. Votes and results have room of their own, so
/// that a card which could be approved stays so.
const MOST_WEIGHT: usize = 8_000;
/// The characters that are shown of a value on a card that is not whole, and of a message.
const SHORT: usize = 150;

#[derive(Serialize)]
pub struct Sheet {
    pub id: String,
    pub title: String,
    pub status: String,
    pub warnings: Vec<&'static str>,
    /// Each is one line.
    pub facts: Vec<(&'static str, String)>,
    /// Each has lines whose indentation matters.
    pub passages: Vec<(&'static str, String)>,
    /// What must happen by when.
    pub deadline: Option<(&'static str, Time)>,
    pub buttons: Vec<Button>,
    /// Whoever sees it sees all of the call.
    pub is_whole: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Button {
    Approve,
    Deny,
    Console,
}

impl Button {
    /// Its name in a payload, and its label.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Approve => ("sayso_approve", "Approve"),
            Self::Deny => ("sayso_deny", "Deny"),
            Self::Console => ("sayso_console", "Review in the console"),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Approve, Self::Deny, Self::Console].into_iter().find(|button| button.names().0 == name)
    }
}

/// No less than its bytes once a service's escapes and JSON's have been applied.
fn weight(text: &str) -> usize {
    let count = |characters: &[char]| text.matches(characters).count();
    text.len() + 4 * count(&['&', '<', '>', '\n']) + count(&['"', '\\']) + 2 * text.matches("  ").count()
}

impl Sheet {
    pub fn of(approval: &Approval) -> Self {
        // An approval that an older sidecar raised has its prose unmasked.
        let prose = |text: &str| escape::text(&Redactor::default().text(text, &Secrets::default())).into_owned();
        let justification = prose(approval.context.as_ref().map_or("", |context| &context.justification));
        let card = Card { reason: prose(&approval.reason), justification, ..Card::of(approval) };
        let mut facts = vec![
            ("Tool", card.outline.tool.clone()),
            ("Level", card.outline.level.clone()),
            (
                "Reason",
                if card.holds_secret && card.reason_declared { String::new() } else { card.attributed_reason() },
            ),
            ("Requester", card.attributed_requester()),
            ("Agent", [std::slice::from_ref(&card.agent), &card.agent_path].concat().join(" > ")),
            ("Needs", card.needs.clone()),
        ];
        let mut passages = vec![
            ("Arguments", card.arguments.clone()),
            ("Before (-) and after (+)", diff::plain(&card.diff)),
            (
                "The model's own words",
                if card.justification.is_empty() { String::new() } else { quote(&card.justification) },
            ),
        ];
        let fits = facts.iter().chain(&passages).map(|(_, text)| weight(text)).sum::<usize>() <= MOST_WEIGHT;
        let is_whole = fits && !card.holds_secret && !card.abridged;
        if !is_whole {
            facts.iter_mut().for_each(|(_, text)| *text = cut(text, SHORT));
            passages = vec![("Arguments, in part", cut(&card.outline.glimpse, 2 * SHORT))];
        }

        let outline = card.outline;
        let said = outline.votes.iter().rev().find(|vote| !vote.message.is_empty());
        facts.extend(
            said.map(|vote| {
                ("Message", format!("{}: {}", cut(&vote.subject, SHORT), quote(&cut(&vote.message, SHORT))))
            }),
        );
        facts.extend((!card.summary.is_empty()).then(|| ("Result", quote(&cut(&card.summary, 2 * SHORT)))));
        facts.retain(|(_, text)| !text.is_empty());
        passages.retain(|(_, text)| !text.is_empty());
        let is_waiting = outline.status == Status::Waiting;
        let warnings = [
            (outline.already_ran.is_some(), "This same call already ran."),
            (card.has_lookalike, LOOKALIKE_WARNING),
            (outline.proposal, "A proposal: approving records an opinion, and the call never runs."),
            (is_waiting && card.holds_secret, "This call holds a secret, so it can be approved only in the console."),
            (
                is_waiting && !is_whole && !card.holds_secret,
                "This call is too long to show here, so it can be approved only in the console.",
            ),
        ];
        Self {
            title: format!("{} ({})", cut(&outline.tool, 100), outline.code),
            id: outline.id,
            status: cut(&outline.headline, 2 * SHORT),
            warnings: warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect(),
            facts,
            passages,
            deadline: outline
                .deadline
                .filter(|_| is_waiting || !outline.proposal)
                .map(|time| (if is_waiting { "Answer by" } else { "Must run by" }, time)),
            buttons: match outline.status {
                Status::Waiting if is_whole => vec![Button::Approve, Button::Deny],
                Status::Waiting => vec![Button::Console, Button::Deny],
                Status::Approved if !outline.proposal => vec![Button::Deny],
                _ => Vec::new(),
            },
            is_whole,
        }
    }

    /// Kept with the card, to tell whether it is up to date.
    pub fn digest(&self) -> String {
        sha256(serde_json::json!(self).to_string())[..16].to_owned()
    }
}

/// With spaces that a chat does not collapse.
pub fn indented(passage: &str) -> String {
    passage.replace("  ", "\u{a0}\u{a0}")
}
