//! How the policy treats what an MCP proxy declares about a tool: the level that its server hints at, and its name
//! before the proxy renamed it.

use super::{Policy, effect::Effect};
use crate::call::{Declared, Level};

impl Policy {
    /// Whether the declared level gives way to the policy's entry.
    pub fn is_advisory(&self, tool: &str, declared: &Declared) -> bool {
        declared.is_advisory_for(self.catalog.listed_level(tool))
    }

    /// The entry and the rules that would hold a tool back under its `original` name, and miss it as `renamed`.
    pub fn lost_by_renaming(&self, original: &str, renamed: &str) -> Vec<String> {
        let kept = self.rules.concerning(renamed);
        let rules = self.rules.concerning(original).into_iter().filter(|rule| {
            !matches!(rule.effect, Effect::Unattended | Effect::Remember(_) | Effect::SetLevel(Level::Read))
                && kept.binary_search_by_key(&&rule.name, |kept| &kept.name).is_err()
        });
        let is_unlisted = self.catalog.listed_level(original).is_some() && self.catalog.listed_level(renamed).is_none();
        let entry = is_unlisted.then(|| "its entry under `tools`".to_owned());
        rules.map(|rule| format!("the rule `{}`", rule.name)).chain(entry).collect()
    }
}
