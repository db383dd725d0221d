//! Mistakes in a `remember` rule.

use super::{Problem, Tools, always_matches, holds_every_confirm_call, never_matches};
use crate::{
    call::Level,
    policy::{Policy, catalog::Tool, condition::Condition, effect::Effect, rules::Rule},
};

/// These are empty for a tool whose entry names no argument.
const CONTENT_LISTS: [&str; 5] = ["call.effects", "call.reads", "call.writes", "call.hosts", "call.tables"];

impl Policy {
    pub(super) fn lint_remember(&self, rule: &Rule, scope: &Condition, covered: &Tools<'_>) -> Option<Problem> {
        if let Some(why) = self.why_never_remembered(rule, scope, covered) {
            return Some(("remember-never-applies", format!("can never apply: {why}")));
        }
        // A condition narrows what stands, and a tool without arguments has only one call.
        let takes_none = |tool: &Tool| {
            tool.origin.0.as_ref().is_some_and(|listing| listing.arguments.as_ref().is_some_and(Vec::is_empty))
        };
        let is_narrow = !always_matches(rule) || matches!(covered, [(_, tool)] if takes_none(tool));
        let problem = "has a constant scope, so one approval covers every call of its tools; \
                       use an argument, or say that you mean it with '[\"any call of \" + tool]'";
        (scope.variables().is_empty() && !is_narrow).then(|| ("constant-scope", problem.into()))
    }

    fn why_never_remembered(&self, rule: &Rule, scope: &Condition, covered: &Tools<'_>) -> Option<String> {
        if never_matches(rule) {
            return Some("its condition is a constant".into());
        }
        // An unlisted tool can stand by what its call declares, unless a rule for every tool holds it.
        let meets_unlisted = self.catalog.trusts_declared && (rule.globs.is_empty() || self.catalog.tools.is_empty());
        if meets_unlisted && rule.covers(Level::Confirm) {
            let holds_all = |other: &&Rule| other.globs.is_empty() && holds_every_confirm_call(other);
            let first = self.rules.all().iter().find(holds_all)?;
            return Some(format!("the rule `{}` always comes first", first.name));
        }
        let obstacle = |(name, tool): &(&String, &Tool)| {
            let is_empty = tool.content.is_none() && CONTENT_LISTS.contains(&scope.source());
            let fix = "under `tools`, name one with a key such as `shell` or `writes`";
            let empty =
                || format!("`{}` is empty, since the entry of `{name}` names no argument; {fix}", scope.source());
            self.obstacle(name, tool, comes_first).or_else(|| is_empty.then(empty))
        };
        let obstacles: Option<Vec<_>> =
            covered.iter().filter(|(_, tool)| tool.level == Level::Confirm).map(obstacle).collect();
        Some(
            obstacles?.into_iter().next().unwrap_or_else(|| "only a confirm call can stand, and it covers none".into()),
        )
    }
}

fn comes_first(rule: &Rule) -> bool {
    let runs_all_alone =
        matches!(rule.effect, Effect::Unattended) && rule.covers(Level::Confirm) && always_matches(rule);
    runs_all_alone || holds_every_confirm_call(rule)
}
