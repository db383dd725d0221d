//! The policy's rules, and which of them concern a tool.

use std::collections::HashSet;

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde_saphyr::Spanned;

use super::{
    condition::{Condition, Facts},
    error::Mistake,
    file,
};
use crate::call::{Level, limits};

/// Roughly the steps of CEL that may run on the runtime's own thread.
const INLINE_STEPS: usize = 2048;

pub struct Rule {
    pub name: String,
    levels: Option<Vec<Level>>,
    when: Option<Condition>,
    unless: Option<Condition>,
    pub effect: Effect,
    pub message: String,
}

pub enum Effect {
    Deny,
}

pub struct Rules {
    /// By name, so that their order in the file decides nothing.
    rules: Vec<Rule>,
    globs: GlobSet,
    /// For each glob, the index of its rule.
    owners: Vec<usize>,
    /// The rules that name no tools, and so concern all.
    general: Vec<usize>,
    loops: u32,
}

impl Rule {
    fn new(written: &Spanned<file::Rule>, key: &str) -> Result<Self, Mistake> {
        let rule = &written.value;
        let mistake = |field, problem: String| Mistake::at(written.referenced, format!("{key}.{field}"), problem);
        if rule.name.trim().is_empty() {
            return Err(mistake("name", "give the rule a name".into()));
        }
        limits::NAME.check("it", rule.name.len()).map_err(|error| mistake("name", error.to_string()))?;
        limits::TEXT.check("it", rule.message.len()).map_err(|error| mistake("message", error.to_string()))?;
        let compile = |field: &str, source: &Option<Spanned<String>>| {
            let Some(source) = source else { return Ok(None) };
            let compiled = Condition::compile(&source.value);
            compiled.map(Some).map_err(|problem| Mistake::at(source.referenced, format!("{key}.{field}"), problem))
        };
        Ok(Self {
            name: rule.name.clone(),
            levels: not_empty(&rule.levels, key, "levels")?.map(|levels| levels.value.clone()),
            when: compile("when", &rule.when)?,
            unless: compile("unless", &rule.unless)?,
            effect: match rule.effect {
                file::Effect::Deny => Effect::Deny,
            },
            message: rule.message.clone(),
        })
    }

    pub fn covers(&self, level: Level) -> bool {
        self.levels.as_ref().is_none_or(|levels| levels.contains(&level))
    }

    /// Whether `when` holds and `unless` does not, or why that cannot be said.
    pub fn matches(&self, facts: &Facts<'_>) -> Result<bool, String> {
        let holds = |condition: &Option<Condition>, absent| condition.as_ref().map_or(Ok(absent), |c| c.holds(facts));
        Ok(self.covers(facts.level) && holds(&self.when, true)? && !holds(&self.unless, false)?)
    }
}

/// An empty list could mean all or none, so it is refused.
fn not_empty<'a, T>(
    list: &'a Option<Spanned<Vec<T>>>,
    key: &str,
    field: &str,
) -> Result<Option<&'a Spanned<Vec<T>>>, Mistake> {
    match list {
        Some(list) if list.value.is_empty() => {
            let problem = format!("the list is empty; fill it, or remove the key to cover all {field}");
            Err(Mistake::at(list.referenced, format!("{key}.{field}"), problem))
        }
        _ => Ok(list.as_ref()),
    }
}

impl Rules {
    pub(super) fn new(written: &[Spanned<file::Rule>]) -> Result<Self, Mistake> {
        let mut by_name: Vec<_> = written.iter().enumerate().collect();
        by_name.sort_by_key(|(_, rule)| &rule.value.name);
        let (mut rules, mut owners, mut general) = (Vec::new(), Vec::new(), Vec::new());
        let (mut globs, mut names) = (GlobSetBuilder::new(), HashSet::new());
        for (position, rule) in by_name {
            let key = format!("rules[{position}]");
            if !names.insert(&rule.value.name) {
                let problem = format!("another rule is named `{}`; rename one", rule.value.name);
                return Err(Mistake::at(rule.referenced, format!("{key}.name"), problem));
            }
            match not_empty(&rule.value.tools, &key, "tools")? {
                None => general.push(rules.len()),
                Some(tools) => {
                    for pattern in &tools.value {
                        let bad = |error: globset::Error| {
                            Mistake::at(tools.referenced, format!("{key}.tools"), error.to_string())
                        };
                        globs.add(Glob::new(pattern.trim()).map_err(bad)?);
                        owners.push(rules.len());
                    }
                }
            }
            rules.push(Rule::new(rule, &key)?);
        }
        let conditions = rules.iter().flat_map(|rule| rule.when.iter().chain(&rule.unless));
        let loops = conditions.map(|condition| condition.loops).max().unwrap_or(0);
        Ok(Self { rules, globs: globs.build().map_err(Mistake::whole)?, owners, general, loops })
    }

    pub fn count(&self) -> usize {
        self.rules.len()
    }

    /// Whether the rules could take long over arguments of `size` bytes: `cel` has no cost limit.
    pub fn may_be_slow(&self, size: usize) -> bool {
        size > 16 * 1024 || (size / 2).saturating_pow(self.loops) > INLINE_STEPS
    }

    /// The rules whose `tools` cover this one, by name.
    pub(super) fn concerning(&self, tool: &str) -> Vec<&Rule> {
        let mut found = self.globs.matches(tool);
        found.iter_mut().for_each(|glob| *glob = self.owners[*glob]);
        found.extend(&self.general);
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|index| &self.rules[index]).collect()
    }
}
