//! What is printed for a held call: its card, the keys that it takes and, if those overflow the screen, its gravest part.

use std::time::Duration;

use chrono::Utc;

use super::terminal::Choice;
use crate::{
    approvers::card::{Card, Offer},
    cli::display::{
        BAD, Fields, STRONG, WAITING,
        approval::{self, LABEL_WIDTH},
        escape, paint,
        standing::Bounds,
    },
    proto::{Approval, Level},
};

/// The most characters of one effect that are repeated, so that a long one leaves room for the next.
const REPEATED_CHARS: usize = 120;
/// A key, and the space after it.
const KEY_WIDTH: usize = 3;

#[derive(Clone, Copy)]
pub enum Action {
    Once,
    Stand(Bounds),
    Change,
    Reject,
    Skip,
    Quit,
}

pub struct Menu {
    pub text: String,
    pub choices: Vec<Choice<Action>>,
}

impl Menu {
    /// `stand_for` is the most that the person wants an approval to stand, and `rows` the height of the screen.
    pub fn new(held: &Approval, stand_for: Option<Duration>, rows: usize) -> Self {
        let card = Card::of(held);
        let mut keys = Fields::new(KEY_WIDTH);
        let mut choices = Vec::new();
        let mut add = |key, value| {
            choices.push(Choice { key, value, approves: matches!(value, Action::Once | Action::Stand(_)) });
        };
        if card.abridged {
            keys.prose("", "It cannot be shown whole, so it cannot be approved here.");
        } else {
            add('y', Action::Once);
            keys.prose("y", "yes, once");
            if let Some(offer) = &card.offer {
                let most = Bounds::of(offer);
                let bounds = Bounds { duration: most.duration.min(stand_for.unwrap_or(Duration::MAX)), ..most };
                add('f', Action::Stand(bounds));
                keys.prose("f", &standing(offer, bounds)).items("", &offer.scope.phrases);
            }
        }
        if held.changeable {
            add('c', Action::Change);
        }
        add('n', Action::Reject);
        add('s', Action::Skip);
        add('q', Action::Quit);
        // These share a line, so that a usual card and its keys fit in 24 rows.
        let change = if held.changeable { "c  change it     " } else { "" };
        keys.prose("n", &format!("no, with a message     {change}s  skip for now     q  quit"));

        let mut text = format!("\n{}\n\n{}", approval::card(held, Utc::now()), keys.render());
        // The prompt takes the row that the first, empty line gives up.
        if text.lines().count() > rows {
            text += &format!("\n\n{}", gravest_part(held, &card, rows / 3));
        }
        Self { text, choices }
    }
}

fn standing(offer: &Offer, bounds: Bounds) -> String {
    let tools = if offer.scope.tools.is_empty() { "any tool".into() } else { offer.scope.tools.join(", ") };
    format!("yes, and for {} let this conversation do these unasked (with {tools}):", bounds.words())
}

/// The gravest effects come first, so those are the ones that are kept.
fn gravest_part(held: &Approval, card: &Card, rows: usize) -> String {
    let mut fields = Fields::new(LABEL_WIDTH);
    let mut label = "effects";
    for (index, effect) in card.effects.iter().enumerate() {
        if index > 0 && fields.render().lines().count() >= rows {
            fields.exact("", "and more, which the card lists");
            break;
        }
        fields.exact(std::mem::take(&mut label), &escape::truncate(effect, REPEATED_CHARS));
    }
    if card.effects.is_empty() {
        fields.exact("arguments", &card.outline.glimpse);
    }
    for warning in approval::warnings(card) {
        fields.prose("warning", &paint(BAD, escape::truncate(&warning, REPEATED_CHARS)));
    }
    let level_style = if held.level() == Level::Destructive { BAD } else { WAITING };
    format!(
        "{}  {}  {}  (scroll up for the whole card)\n{}",
        paint(STRONG, &card.outline.code),
        paint(STRONG, escape::truncate(&card.outline.tool, REPEATED_CHARS)),
        paint(level_style, &card.outline.level),
        fields.render()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_approves_an_abridged_call_or_offers_a_change_that_would_be_refused() {
        let keys = |abridged, changeable| {
            let menu = Menu::new(&Approval { abridged, changeable, ..Approval::default() }, None, 24);
            menu.choices.iter().map(|choice| choice.key).collect::<String>()
        };
        assert_eq!(keys(false, true), "ycnsq");
        assert_eq!(keys(false, false), "ynsq");
        assert_eq!(keys(true, false), "nsq");
    }
}
