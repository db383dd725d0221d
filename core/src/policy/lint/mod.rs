//! Mistakes in a policy that loads: what its author is unlikely to have meant.

mod entries;
mod levels;
mod names;
mod people;
mod remember;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use globset::Glob;
use serde::Serialize;

pub use self::names::write_verb;
use super::{Policy, catalog::Tool, condition::Condition, effect::Effect, rules::Rule};
use crate::{call::Level, text::likely_fix, time::in_words};

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub file: String,
    pub line: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    pub message: String,
}

/// The name of a check, and what it found.
type Problem = (&'static str, String);
type Tools<'a> = [(&'a String, &'a Tool)];

impl Policy {
    pub fn lint(&self) -> Vec<Finding> {
        let tools = self.catalog.by_name();
        let mut matched = HashMap::<_, Vec<_>>::new();
        let mut findings: Vec<_> = tools.iter().flat_map(|(name, tool)| self.lint_entry(name, tool)).collect();
        for (name, tool) in tools {
            self.rules
                .concerning(name)
                .into_iter()
                .for_each(|rule| matched.entry(&rule.name).or_default().push((name, tool)));
        }
        for rule in self.rules.all() {
            let problems = self.lint_rule(rule, matched.get(&rule.name).map_or(&[], Vec::as_slice));
            findings.extend(problems.into_iter().map(|(check, problem)| Finding {
                check,
                file: rule.file.display().to_string(),
                line: rule.line,
                tool: None,
                rule: Some(rule.name.clone()),
                message: format!("the rule `{}` {problem}", rule.name),
            }));
        }
        findings.extend(self.unused_groups());
        findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        findings
    }

    fn lint_rule(&self, rule: &Rule, matched: &Tools<'_>) -> Vec<Problem> {
        let seen: Vec<_> = matched.iter().map(|(name, tool)| (*name, self.as_seen_by(rule, name, tool))).collect();
        let covered: Vec<_> = seen.iter().flat_map(|(name, tools)| tools.iter().map(|tool| (*name, tool))).collect();
        // A policy that lists no tools and trusts declared levels accepts any name, so no glob can be called wrong.
        let knows_tools = !self.catalog.tools.is_empty() || !self.catalog.trusts_declared;
        let is_unmatched = |glob: &&String| {
            Glob::new(glob)
                .map(|glob| glob.compile_matcher())
                .is_ok_and(|glob| !matched.iter().any(|(name, _)| glob.is_match(name)))
        };
        let unmatched = rule.globs.iter().filter(is_unmatched).filter(|_| knows_tools);
        let mut problems: Vec<_> = unmatched
            .map(|glob| {
                ("no-such-tool", format!("names `{glob}`, which matches no listed tool; mend it, or list the tool"))
            })
            .collect();
        if covered.is_empty() && !matched.is_empty() && !rule.globs.is_empty() {
            problems.push(("no-such-tool", "matches no tool at its `levels`".into()));
        }
        match &rule.effect {
            Effect::Unattended if problems.is_empty() => problems.extend(
                self.why_never_unattended(rule, &covered)
                    .map(|why| ("unattended-never-applies", format!("can never apply: {why}"))),
            ),
            Effect::Remember(remember) if problems.is_empty() => {
                problems.extend(self.lint_remember(rule, &remember.scope, &covered))
            }
            Effect::RequireApproval(quorum) => problems.extend(self.lint_quorum(quorum, &covered)),
            _ => {}
        }
        problems.extend(self.unread_mark(rule));
        problems.extend(unknown_arguments(rule, &covered).into_iter().map(|why| ("no-such-argument", why)));
        problems.extend(ambiguities(rule));
        problems.extend(self.late_times(rule));
        problems
    }

    fn unread_mark(&self, rule: &Rule) -> Option<Problem> {
        let name = &rule.sets()?.name;
        let problem = format!("sets the mark `{name}`, which no rule reads; ask about it with `marked(\"{name}\")`");
        self.rules.all().iter().flat_map(Rule::reads).all(|read| read != name).then_some(("unread-mark", problem))
    }

    /// What the rule would have happen only once the time to answer is over.
    fn late_times(&self, rule: &Rule) -> Vec<Problem> {
        let after = |rule: &Rule| match &rule.effect {
            Effect::RequireApproval(quorum) if !quorum.after.is_zero() => Some(quorum.after),
            _ => None,
        };
        // Another rule that matches the same call could make the usual time longer.
        let may_lengthen = |rule: &Rule| rule.times.pending_for.or(after(rule)).is_some();
        let is_usual = || rule.times.remind_every.is_some() && !self.rules.all().iter().any(may_lengthen);
        let Some(pending_for) = rule.times.pending_for.or_else(|| is_usual().then_some(self.approvals.pending_for))
        else {
            return Vec::new();
        };
        let late = |(key, time): (_, Option<_>)| {
            let time = in_words(time.filter(|time| *time >= pending_for)?);
            let fix = "shorten it, or give the rule a longer `pending_for`";
            Some((
                "too-late",
                format!("has `{key}: {time}`, but its calls expire after {}; {fix}", in_words(pending_for)),
            ))
        };
        [("after", after(rule)), ("remind_every", rule.times.remind_every)].into_iter().filter_map(late).collect()
    }

    fn why_never_unattended(&self, rule: &Rule, covered: &Tools<'_>) -> Option<String> {
        if never_matches(rule) {
            return Some("its condition is a constant".into());
        }
        // A `set_level` rule lets even an unlisted tool run alone.
        let meets_unlisted = self.catalog.trusts_declared && (rule.globs.is_empty() || self.catalog.tools.is_empty());
        let sets_confirm = |other: &Rule| {
            matches!(other.effect, Effect::SetLevel(Level::Confirm))
                && (other.globs.is_empty() || !other.globs.iter().all(|glob| self.catalog.tools.contains_key(glob)))
        };
        if meets_unlisted && rule.covers(Level::Confirm) && self.rules.all().iter().any(sets_confirm) {
            return None;
        }
        let obstacle = |(name, tool): &(&String, &Tool)| self.obstacle(name, tool, holds_every_confirm_call);
        let obstacles: Option<Vec<_>> =
            covered.iter().filter(|(_, tool)| tool.level == Level::Confirm).map(obstacle).collect();
        Some(
            obstacles?
                .into_iter()
                .next()
                .unwrap_or_else(|| "only a listed confirm tool runs alone, and it covers none".into()),
        )
    }

    /// What keeps every confirm call of this tool from a rule: its autonomy, or another rule that `comes_first`.
    fn obstacle(&self, name: &str, tool: &Tool, comes_first: fn(&Rule) -> bool) -> Option<String> {
        if tool.autonomy > self.autonomy {
            return Some(format!("`{name}` needs autonomy {}", tool.autonomy));
        }
        let first = self.rules.concerning(name).into_iter().find(|other| comes_first(other))?;
        Some(format!("the rule `{}` always comes first", first.name))
    }
}

/// The value of a condition that is a constant, or is `absent`.
fn constant(condition: Option<&Condition>, absent: bool) -> Option<bool> {
    condition.map_or(Some(absent), Condition::constant)
}

fn never_matches(rule: &Rule) -> bool {
    constant(rule.when.as_ref(), true) == Some(false) || constant(rule.unless.as_ref(), false) == Some(true)
}

fn holds_every_confirm_call(rule: &Rule) -> bool {
    matches!(rule.effect, Effect::Deny | Effect::Propose | Effect::RequireApproval(_))
        && rule.covers(Level::Confirm)
        && always_matches(rule)
}

fn always_matches(rule: &Rule) -> bool {
    constant(rule.when.as_ref(), true) == Some(true) && constant(rule.unless.as_ref(), false) == Some(false)
}

/// The parts of the rule's conditions that may not mean what their author expects, each reported once.
fn ambiguities(rule: &Rule) -> BTreeSet<Problem> {
    let mut found = BTreeSet::new();
    for condition in rule.expressions() {
        found.extend(condition.division_warnings.iter().map(|why| ("ambiguous-division", why.to_string())));
        found
            .extend(condition.pattern_warnings().map(|why| ("ambiguous-pattern", format!("has a pattern with {why}"))));
    }
    found
}

/// Nothing is reported unless every tool that the rule covers has a schema, since a tool without one may take any argument.
fn unknown_arguments(rule: &Rule, covered: &Tools<'_>) -> Vec<String> {
    let schemas: Option<Vec<_>> = covered.iter().map(|(_, tool)| tool.origin.0.as_ref()?.arguments.as_ref()).collect();
    let Some(schemas) = schemas.filter(|schemas| !schemas.is_empty()) else { return Vec::new() };
    let known: BTreeSet<_> = schemas.into_iter().flatten().map(String::as_str).collect();
    let named: BTreeSet<_> = rule.expressions().flat_map(|condition| &condition.arguments).collect();
    let fix = |name| likely_fix(name, &Vec::from_iter(known.iter().copied()));
    named
        .into_iter()
        .filter(|name| !known.contains(name.as_str()))
        .map(|name| format!("reads `args.{name}`, which none of its tools has; {:.200}", fix(name)))
        .collect()
}
