//! Suggests a `remember` rule for each tool whose calls people keep approving, by trying scopes on its history.

use std::{cmp::Reverse, collections::BTreeMap};

use sayso_core::{
    call::{Json, MASK, limits},
    digest::sha256_of_parts,
    time::{Time, in_words},
};
use serde::Serialize;

use super::{
    rule_for,
    simulation::{CALLS, DURATION, Question, Simulation},
};
use crate::{
    client::escape,
    proto::{AuditEvent, EventKind},
};

/// A rule that saves fewer questions is not worth the reading.
const LEAST_SAVED: u64 = 5;
/// At most one in this many of the calls that a rule would have run may be one that people did not want.
const SAVED_PER_UNWANTED: u64 = 20;
/// An agent chooses the names of arguments, so only this many scopes are tried for one tool.
const MOST_SCOPES: usize = 32;
const EFFECTS: &str = "call.effects";

#[derive(Serialize)]
pub struct RememberCandidate {
    pub tool: String,
    /// The questions that the rule would have saved, and all that a `remember` rule could have had a say in.
    pub saved: u64,
    pub out_of: u64,
    /// Of the saved ones, those that people rejected or changed.
    pub unwanted: u64,
    /// The rule that the author can paste under `rules`.
    pub rule: String,
}

#[derive(Default)]
pub struct Suggestions(BTreeMap<String, ToolHistory>);

#[derive(Default)]
struct ToolHistory {
    questions: u64,
    has_effects: bool,
    /// By the CEL of their scopes.
    simulations: BTreeMap<String, Simulation>,
}

impl Suggestions {
    /// `event` raised a call that a new `remember` rule could cover.
    pub fn raise(&mut self, event: &AuditEvent, now: Time) {
        let history = self.0.entry(event.tool.clone()).or_default();
        history.questions += 1;
        if !history.has_effects && !event.effects.is_empty() {
            history.has_effects = true;
            history.simulations.clear();
        }
        let scopes = if history.has_effects { Vec::from_iter(by_effects(event)) } else { by_arguments(event) };
        let preview = event.preview.iter().flat_map(|preview| [&preview.before, &preview.after]);
        let beside: Vec<_> = preview.chain(event.labels.iter().flat_map(|(name, value)| [name, value])).collect();
        let holds_secret = event.args_hash.is_empty() || beside.iter().any(|text| text.contains(MASK));
        let call = sha256_of_parts([&event.requester, &event.conversation, &event.args_json].into_iter().chain(beside));
        for (scope, phrases) in scopes {
            let has_room = history.simulations.len() < MOST_SCOPES || history.simulations.contains_key(&scope);
            if has_room && phrases.iter().all(|phrase| can_stand(phrase)) {
                let digest = |phrase| sha256_of_parts([&event.requester, &event.conversation, phrase]);
                let phrases = phrases.iter().map(digest).collect();
                let question =
                    Question { approval_id: event.approval_id.clone(), call: call.clone(), phrases, holds_secret };
                history.simulations.entry(scope).or_default().raise(question, now);
            }
        }
    }

    /// `event` is the vote that met the quorum.
    pub fn approve(&mut self, event: &AuditEvent, now: Time) {
        self.simulations(&event.tool).for_each(|simulation| simulation.approve(&event.approval_id, now));
    }

    pub fn close(&mut self, event: &AuditEvent, by: EventKind, now: Time) {
        for simulation in self.simulations(&event.tool) {
            match by {
                EventKind::ApprovalRejected | EventKind::ApprovalChanged => simulation.reject(&event.approval_id, now),
                _ => simulation.close(&event.approval_id, by == EventKind::ApprovalUsed),
            }
        }
    }

    pub fn finish(self, policy: &str) -> Vec<RememberCandidate> {
        self.0.iter().filter_map(|(tool, history)| history.best(tool, policy)).collect()
    }

    fn simulations(&mut self, tool: &str) -> impl Iterator<Item = &mut Simulation> {
        self.0.get_mut(tool).into_iter().flat_map(|history| history.simulations.values_mut())
    }
}

impl ToolHistory {
    /// The scope that would have run the fewest unwanted calls and, among those, saved the most questions.
    fn best(&self, tool: &str, policy: &str) -> Option<RememberCandidate> {
        let is_good = |one: &Simulation| one.saved >= LEAST_SAVED.max(one.unwanted * SAVED_PER_UNWANTED);
        let good = self.simulations.iter().filter(|(_, one)| is_good(one));
        let (scope, best) = good.min_by_key(|(_, one)| (one.unwanted, Reverse(one.saved)))?;
        let keys =
            format!("effect: remember, remember: {{scope: '{scope}', for: {}, calls: {CALLS}}}", in_words(DURATION));
        Some(RememberCandidate {
            tool: escape::word(tool),
            saved: best.saved,
            out_of: self.questions,
            unwanted: best.unwanted,
            rule: rule_for(tool, "may-stand", &keys, policy),
        })
    }
}

/// A scope as CEL, and the phrases that it gives one call.
type Scope = (String, Vec<String>);

fn by_effects(event: &AuditEvent) -> Option<Scope> {
    // An event ends a long list with "and 3 more".
    let is_whole = !event.effects.last()?.starts_with("and ");
    let mut phrases = event.effects.clone();
    phrases.sort();
    is_whole.then(|| (EFFECTS.into(), phrases))
}

/// One scope for each argument that is a text.
fn by_arguments(event: &AuditEvent) -> Vec<Scope> {
    let Ok(Json::Object(arguments)) = Json::parse_args(&event.args_json) else { return Vec::new() };
    let scopes = arguments.iter().filter_map(|(name, value)| match value {
        Json::String(value) if is_identifier(name) => {
            Some((format!(r#"["with {name} " + args.{name}]"#), vec![format!("with {name} {value}")]))
        }
        _ => None,
    });
    scopes.collect()
}

/// Whether the name can follow `args.` in CEL. Any other could also break out of the suggested YAML.
fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !["in", "null", "true", "false"].contains(&name)
}

/// A rule offers no phrase that is long or holds a control character, and one that was redacted is not known.
fn can_stand(phrase: &str) -> bool {
    phrase.len() + 2 <= limits::NAME.0 && !phrase.contains(char::is_control) && !phrase.contains(MASK)
}
