//! A `remember` rule: what a person may let stand of a call.

use serde::{Deserialize, Serialize};

use super::{
    condition::{Condition, Facts},
    effect::Fault,
    file,
    rules::Rule,
};
use crate::{
    call::{Role, SERVER_ID_LABEL, limits},
    digest::sha256_of_parts,
    time::Span,
};

const DEFAULT_CALLS: u32 = 1000;
/// A card shows every phrase whole, and has room for no more.
const MOST_PHRASES: usize = 32;

pub struct Remember {
    pub(super) scope: Condition,
    duration: Span,
    calls: u32,
    /// Of all that says which calls the rule covers, so that what stands ends when any of that changes.
    pub(super) digest: String,
}

/// The most that may stand of one call. Stored as JSON, in the journal too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub scope: Scope,
    pub duration: Span,
    pub calls: u32,
    /// The lowest role that whoever lets it stand must keep.
    pub role: Role,
}

/// One call's phrases under one rule. It is never empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub rule: String,
    pub rule_digest: String,
    /// The rule's globs.
    pub tools: Vec<String>,
    pub phrases: Vec<Phrase>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phrase {
    pub text: String,
    /// Of the pieces that the rule joined with `+`. Phrases are compared by this, so an argument cannot pass for
    /// another by spelling the words between them. The MCP server, if any, counts too.
    pub digest: String,
}

impl Remember {
    pub(super) fn new(rule: &file::Rule, written: &file::Remember) -> Result<Self, Fault> {
        let scope = Condition::compile_scope(&written.scope).map_err(|problem| ("remember.scope", problem))?;
        let duration = written.duration.0;
        let calls = written.calls.unwrap_or(DEFAULT_CALLS);
        if calls == 0 {
            return Err(("remember.calls", "it is at least 1".into()));
        }
        let tools = rule.tools.iter().flat_map(|tools| &tools.value).map(|glob| glob.trim());
        let levels = rule.levels.iter().flat_map(|levels| &levels.value).map(|level| level.as_str());
        let [when, unless] = [&rule.when, &rule.unless].map(|cel| cel.as_ref().map_or("", |cel| cel.value.trim()));
        let bounds = format!("{} {calls}", duration.num_milliseconds());
        let parts = [
            &rule.name,
            &sha256_of_parts(tools),
            &sha256_of_parts(levels),
            when,
            unless,
            written.scope.trim(),
            &bounds,
        ];
        Ok(Self { scope, duration, calls, digest: sha256_of_parts(parts)[..32].to_owned() })
    }

    /// What the rule offers of a call that it matches, or a clause that says why it offers nothing.
    pub(super) fn offer(&self, rule: &Rule, facts: &Facts<'_>, role: Role) -> Result<Offer, String> {
        let mut phrases = Vec::new();
        for pieces in self.scope.phrases(facts, MOST_PHRASES, limits::NAME)? {
            let mut digest = sha256_of_parts(&pieces);
            if let Some(server) = facts.label(SERVER_ID_LABEL) {
                digest = sha256_of_parts([SERVER_ID_LABEL, server, &digest]);
            }
            let phrase = Phrase { text: pieces.concat(), digest: digest[..32].to_owned() };
            if phrase.text.trim().is_empty() || phrase.text.contains(char::is_control) {
                return Err("a phrase of its scope is blank, or holds a line break or another control character".into());
            }
            if !phrases.contains(&phrase) {
                phrases.push(phrase);
            }
        }
        if phrases.is_empty() {
            return Err("its scope is empty".into());
        }
        let scope =
            Scope { rule: rule.name.clone(), rule_digest: self.digest.clone(), tools: rule.globs.clone(), phrases };
        Ok(Offer { scope, duration: self.duration, calls: self.calls, role })
    }
}
