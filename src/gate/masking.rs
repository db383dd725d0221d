//! A call's effects and marks, as people and the audit may see them.

use sayso_core::{
    call::{MASK, Redactor, Secrets},
    content::Content,
    policy::{MarkChange, MarkingCall, Note},
};

use crate::audit::Event;

/// A card has room for no more.
const MOST_EFFECTS: usize = 20;
/// How many characters of its value, and of its call's arguments.
const KEPT_WITH_A_MARK: usize = 200;

/// The gravest come first. Where the arguments hold a secret, `of_masked` is the content of the masked ones.
pub fn effects(content: &Content, of_masked: Option<&Content>, redactor: &Redactor, secrets: &Secrets) -> Vec<String> {
    // An effect may have cut or respelt a secret, so it is shown whole only if it comes about without the secret too.
    let mask = |effect: &str| match of_masked {
        Some(masked) if !masked.effects.contains_key(effect) => {
            format!("{} {MASK}", effect.split_once(' ').map_or("do", |(verb, _)| verb))
        }
        _ => redactor.text(effect, secrets),
    };
    let all = content.effects_by_gravity();
    let rest = all.len().saturating_sub(MOST_EFFECTS);
    all.into_iter().take(MOST_EFFECTS).map(mask).chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}

/// What may be kept and shown of one call.
pub struct Shown<'a> {
    /// Redacted.
    pub args_json: &'a str,
    /// They held a secret, which any value that a rule took from them may be, or be a part of.
    pub is_masked: bool,
    pub redact: &'a dyn Fn(&str) -> String,
}

impl Shown<'_> {
    pub fn marking(&self, event: &Event, mut changes: Vec<MarkChange>) -> (MarkingCall, Vec<MarkChange>) {
        let cut = |text: &str| text.chars().take(KEPT_WITH_A_MARK).collect();
        for value in changes.iter_mut().flat_map(|change| change.values.iter_mut().flatten()) {
            value.text = if self.is_masked { MASK.into() } else { cut(&(self.redact)(&value.text)) };
        }
        let (decision_id, tool) = (event.decision_id.clone(), event.tool.clone());
        (MarkingCall { decision_id, tool, args: cut(self.args_json) }, changes)
    }

    pub fn notes(&self, notes: Vec<Note>, words: fn(&Note) -> String) -> Vec<String> {
        let shown = |note: Note| if self.is_masked { note.without_value() } else { note };
        notes.into_iter().map(|note| (self.redact)(&words(&shown(note)))).collect()
    }
}
