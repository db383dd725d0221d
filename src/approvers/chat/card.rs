//! A card as a chat can show it: plain text, of a size that both services take, with no secret in it.

use sayso_core::{
    call::{Redactor, Secrets},
    digest::sha256,
    time::Time,
};
use serde::Serialize;

use super::{Button, PostedCard, forms::change};
use crate::{
    approvers::{
        card::{Card, LOOKALIKE_WARNING, Status, Vote, quote},
        diff,
    },
    client::escape::{self, truncate},
    proto::Approval,
};

/// The largest call that is shown whole. Votes and results do not count towards it, so that a card that could be
/// approved stays so.
pub(super) const MAX_ESCAPED_BYTES: usize = 8_000;
/// The room for the effects, and again for the labels. It is their own, so neither takes any from the arguments.
const MAX_EXTRA_BYTES: usize = 1_000;
/// The characters that are shown of a value on a card that is not whole, and of a message.
const EXCERPT_CHARS: usize = 150;
/// The room for each of the facts that come and go while a call is open.
const MAX_NEWS_BYTES: usize = 300;
/// This starts the digest of a card that is not whole, so that a later process knows what people have been shown.
const IN_PART: &str = "part-";

/// The field names are part of [`Self::digest`], which is stored with each posted card.
#[derive(Serialize)]
pub struct ChatCard {
    pub id: String,
    pub title: String,
    pub status: String,
    pub warnings: Vec<&'static str>,
    /// One sentence, with a line for each effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    /// Labelled values. Each line after a value's first is barred.
    pub facts: Vec<(&'static str, String)>,
    /// Labelled texts of several lines, whose indentation matters.
    pub passages: Vec<(&'static str, String)>,
    /// What must happen by when.
    pub deadline: Option<(&'static str, Time)>,
    pub buttons: Vec<Button>,
    /// The card shows all of the call, so the call may be approved from it.
    pub is_whole: bool,
}

/// Returns an upper bound on the text's size once the service's escapes and JSON's have been applied.
pub(super) fn escaped_size(text: &str) -> usize {
    let count = |characters: &[char]| text.matches(characters).count();
    text.len() + 4 * count(&['&', '<', '>', '\n']) + count(&['"', '\\']) + 2 * text.matches("  ").count()
}

/// Returns as many of the effects as fit. The gravest come first, and the arguments tell the rest.
fn fitting_effects(lines: &[String]) -> Vec<String> {
    let mut shown = Vec::new();
    let mut size = 0;
    for line in lines {
        let line = truncate(line, EXCERPT_CHARS);
        size += escaped_size(&line) + escaped_size("\n");
        if size > MAX_EXTRA_BYTES {
            shown.push("and more".into());
            break;
        }
        shown.push(line);
    }
    shown
}

/// Cuts text to the room for one fact.
fn excerpt(text: &str) -> String {
    let mut size = 0;
    let fits = |character: &char| {
        size += escaped_size(character.encode_utf8(&mut [0; 4]));
        size <= MAX_NEWS_BYTES
    };
    truncate(text, text.chars().take_while(fits).count())
}

/// Masks what looks like a secret. An older sidecar may have stored text with its secrets.
pub(super) fn masked(text: &str) -> String {
    Redactor::default().text(text, &Secrets::default()).to_string()
}

fn voter_and_message(vote: &Vote) -> String {
    let voter = truncate(&vote.subject, EXCERPT_CHARS);
    if vote.message.is_empty() { voter } else { format!("{voter}: {}", quote(&excerpt(&vote.message))) }
}

/// What bears on an open call beside the call itself.
fn news(card: &Card) -> Vec<(&'static str, String)> {
    let outline = &card.outline;
    let utc = |time: Time| time.format("%F %T UTC").to_string();
    let mut facts = vec![("Waiting for", excerpt(&outline.waiting_for.join(" and ")))];
    facts.extend(outline.step_in_time.map(|time| ("Stand-ins may answer from", utc(time))));
    if let Some(freeze) = &outline.freeze {
        facts.extend((!freeze.note.is_empty()).then(|| ("Freeze", quote(&excerpt(&masked(&freeze.note))))));
        facts.extend(freeze.end.map(|end| ("Frozen until", utc(end))));
    }
    let rejection = outline.earlier_rejection.as_ref().filter(|_| outline.status == Status::Waiting);
    facts.extend(outline.mark_notes.iter().map(|note| ("Why it asks", excerpt(note))));
    facts.extend(rejection.map(|vote| ("Rejected earlier by", voter_and_message(vote))));
    facts
}

fn buttons(approval: &Approval, card: &Card, is_whole: bool) -> Vec<Button> {
    let outline = &card.outline;
    match outline.status {
        Status::Waiting if outline.freeze.is_some() => vec![Button::Deny],
        Status::Waiting if is_whole => {
            let offered = [
                (true, Button::Approve),
                (true, Button::Deny),
                (card.offer.is_some(), Button::Stand),
                (approval.changeable && !change::names(approval).is_empty(), Button::Change),
                (true, Button::Several),
            ];
            offered.into_iter().filter_map(|(applies, button)| applies.then_some(button)).collect()
        }
        Status::Waiting => vec![Button::Console, Button::Deny],
        Status::Approved if !outline.proposal => vec![Button::Deny],
        _ => Vec::new(),
    }
}

impl ChatCard {
    pub fn of(approval: &Approval) -> Self {
        Self::within(approval, MAX_ESCAPED_BYTES)
    }

    /// The card for a service that has refused the whole one as too long.
    pub fn in_part(approval: &Approval) -> Self {
        Self::within(approval, 0)
    }

    fn within(approval: &Approval, room: usize) -> Self {
        let justification = approval.context.as_ref().map_or("", |context| &context.justification);
        let card = Card {
            reason: escape::text(&masked(&approval.reason)).into_owned(),
            justification: escape::lines(&masked(justification)),
            ..Card::of(approval)
        };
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
                if card.justification.is_empty() {
                    String::new()
                } else {
                    quote(&card.justification).trim_start().into()
                },
            ),
        ];
        let fits = facts.iter().chain(&passages).map(|(_, text)| escaped_size(text)).sum::<usize>() <= room;
        // An approval is for its labels too, so a card that cuts them is not whole.
        let labels = card.labels.join(" ");
        let labels_fit = escaped_size(&labels) <= MAX_EXTRA_BYTES;
        facts.push(("Labels", labels));
        let is_whole = fits && labels_fit && !card.holds_secret && !card.abridged;
        if !is_whole {
            facts.iter_mut().for_each(|(_, text)| *text = truncate(text, EXCERPT_CHARS));
            passages = vec![("Arguments, in part", truncate(&card.outline.glimpse, 2 * EXCERPT_CHARS))];
        }

        let buttons = buttons(approval, &card, is_whole);
        facts.splice(..0, news(&card));
        let outline = card.outline;
        let last_message = outline.votes.iter().rev().find(|vote| !vote.message.is_empty());
        facts.extend(last_message.map(|vote| ("Message", voter_and_message(vote))));
        facts.extend(outline.stands.then(|| ("Later calls", "it was allowed to stand for those like it".into())));
        facts
            .extend((!card.summary.is_empty()).then(|| ("Result", quote(&truncate(&card.summary, 2 * EXCERPT_CHARS)))));
        facts.retain(|(_, text)| !text.is_empty());
        passages.retain(|(_, text)| !text.is_empty());
        let is_waiting = outline.status == Status::Waiting;
        let is_withheld = is_waiting && !is_whole && outline.freeze.is_none();
        let warnings = [
            (outline.freeze.is_some(), "A freeze stops this call, whatever people answer."),
            (outline.changed_from.is_some(), "A person changed this call from the one that the agent asked for."),
            (outline.status.is_open() && outline.already_ran.is_some(), "This same call already ran."),
            (card.has_lookalike, LOOKALIKE_WARNING),
            (is_waiting && outline.proposal, "A proposal: approving records an opinion, and the call never runs."),
            (is_withheld && card.holds_secret, "This call holds a secret, so it can be approved only in the console."),
            (
                is_withheld && !card.holds_secret,
                "This call is too long to show here, so it can be approved only in the console.",
            ),
        ];
        Self {
            title: format!("{} ({})", truncate(&outline.tool, 100), outline.code),
            id: outline.id,
            status: truncate(&outline.headline, 2 * EXCERPT_CHARS),
            warnings: warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect(),
            // An effect may respell a secret, as when it resolves a path, and masking then misses it.
            effects: if card.holds_secret { Vec::new() } else { fitting_effects(&card.effects) },
            facts,
            passages,
            deadline: outline.deadline.map(|time| (if is_waiting { "Answer by" } else { "Must run by" }, time)),
            buttons,
            is_whole,
        }
    }

    /// The digest is stored with the posted message, to tell later whether that is up to date.
    pub fn digest(&self) -> String {
        let hash = sha256(serde_json::json!(self).to_string());
        format!("{}{}", if self.is_whole { "" } else { IN_PART }, &hash[..16])
    }

    /// Whether it is whole, and so is the earlier card that people see until this one has replaced it.
    pub fn is_shown_whole(&self, posted: Option<&PostedCard>) -> bool {
        self.is_whole && !posted.is_some_and(|posted| posted.digest.starts_with(IN_PART))
    }
}

/// Replaces runs of spaces with ones that a chat does not collapse.
pub fn keep_indentation(passage: &str) -> String {
    passage.replace("  ", "\u{a0}\u{a0}")
}
