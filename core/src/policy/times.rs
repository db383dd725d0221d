//! How long a held call waits, for an answer and then to be run.

use super::{Approvals, Quorum, effect::Fault, file, rules::Rule};
use crate::time::Span;

/// The times that one rule sets.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub pending_for: Option<Span>,
    pub valid_for: Option<Span>,
    pub remind_every: Option<Span>,
}

impl Times {
    pub fn new(rule: &file::Rule) -> Result<Self, Fault> {
        let keys =
            [("pending_for", rule.pending_for), ("valid_for", rule.valid_for), ("remind_every", rule.remind_every)];
        let asks =
            matches!(rule.effect, file::Effect::RequireApproval | file::Effect::Propose | file::Effect::Remember);
        if let Some((key, _)) = keys.iter().find(|(_, time)| time.is_some() && !asks) {
            return Err((key, "only the effects require_approval, propose and remember take this key".into()));
        }
        let [pending_for, valid_for, remind_every] = keys.map(|(_, time)| time.map(|time| time.0));
        if remind_every.is_some_and(|every| every < Span::seconds(1)) {
            return Err(("remind_every", "it is at least 1s".into()));
        }
        Ok(Self { pending_for, valid_for, remind_every })
    }
}

impl Approvals {
    /// These terms, with the shortest of each time that the matching `rules` set.
    pub(super) fn under(self, rules: &[&Rule], quorum: &Quorum) -> Self {
        let shortest = |time: fn(&Times) -> Option<Span>| rules.iter().filter_map(|rule| time(&rule.times)).min();
        // The usual time to answer must not end before those who may step in have had their turn.
        let wait = quorum.instead.as_ref().map(|instead| instead.after).filter(|after| *after >= self.pending_for);
        Self {
            pending_for: shortest(|times| times.pending_for).unwrap_or(self.pending_for + wait.unwrap_or_default()),
            valid_for: shortest(|times| times.valid_for).unwrap_or(self.valid_for),
            remind_every: shortest(|times| times.remind_every),
            ..self
        }
    }
}
