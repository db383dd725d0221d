//! The level of one call: from its tool's entry, then its content, then the `set_level` rules, then what it declares.

use std::collections::BTreeSet;

use super::{Denial, Policy, Question, catalog::Tool, condition::Facts, effect::Effect, rules::Rule};
use crate::{
    call::{Level, Role},
    content::{Content, PathUse},
    reason::Reason,
};

/// A call's level, and how it came by it.
pub struct Rating<'a> {
    /// The tool, with the level, role and autonomy of this call.
    pub tool: Tool,
    pub content: Content,
    /// The level that the policy gives the call, before any declared one. `None` where only the agent gives it one.
    pub by_policy: Option<Level>,
    /// The `set_level` rule that gave it.
    pub rule: Option<&'a Rule>,
}

impl Rating<'_> {
    /// Whether a standing approval could cover the call.
    pub(super) fn may_stand(&self) -> bool {
        self.tool.level == Level::Confirm && !self.content.opaque && !self.content.credential
    }
}

impl Policy {
    /// `role` is the requester's, for conditions.
    pub(super) fn rate(&self, question: &Question<'_>, role: impl FnOnce() -> Role) -> Result<Rating<'_>, Denial> {
        let declared = question.declared;
        let listed = self.catalog.listed_level(question.tool);
        let mut tool = self.catalog.entry(question.tool, declared).ok_or_else(|| self.unknown_tool())?;
        let entry_level = tool.level;
        let takes_a_program = tool.content.as_ref().is_some_and(|arguments| arguments.takes_a_program());
        let (mut content, level) = match &tool.content {
            Some(arguments) => {
                let content = arguments.read(question.args, question.labels, question.resolved, &self.programs);
                let level = arguments.level(&content, entry_level);
                (content, level)
            }
            None => (Content::EMPTY, entry_level),
        };
        let set = self.set_level(question, &content, level, role)?;
        let level = set.map_or(level, |(_, level)| level);
        tool.move_to(level);
        if !declared.is_advisory_for(listed) {
            tool.raise_to(declared.level.filter(|floor| *floor > entry_level).unwrap_or(Level::Read));
            // Where a listed entry takes no program, the arguments that the tool itself names can only raise the level.
            if let Some(arguments) = declared.content.as_ref().filter(|_| listed.is_some() && !takes_a_program) {
                let found = arguments.read(question.args, question.labels, question.resolved, &self.programs);
                let level = arguments.level(&found, entry_level);
                tool.raise_to(if level > entry_level || found.opaque { level } else { Level::Read });
                content.heed(found);
            }
            tool.role = tool.role.max(declared.role.unwrap_or(Role::None));
        }
        let by_policy = (listed.is_some() || set.is_some()).then_some(level);
        Ok(Rating { tool, content, by_policy, rule: set.map(|(rule, _)| rule) })
    }

    /// What the call does, whoever asks.
    pub fn content(&self, question: &Question<'_>) -> Content {
        self.rate(question, || self.requester_role(question)).map(|rating| rating.content).unwrap_or_default()
    }

    /// The paths that it names. No rule is looked at, so this is the same whoever asks.
    pub fn paths(&self, question: &Question<'_>) -> Vec<PathUse> {
        let listed = self.catalog.entry(question.tool, question.declared).and_then(|tool| tool.content);
        let declared = question.declared.content.as_ref().filter(|declared| listed.as_ref() != Some(declared));
        let readings = listed
            .iter()
            .chain(declared)
            .map(|arguments| arguments.read(question.args, question.labels, None, &self.programs));
        readings.flat_map(|content| content.paths).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn unknown_tool(&self) -> Denial {
        let why = match self.catalog.trusts_declared {
            true => "the policy does not list this tool, and the call declares no level for it",
            false => "the policy does not list this tool",
        };
        Denial::new(Reason::UnknownTool, why)
    }

    /// The highest level that a rule sets. A rule that fails denies the call only if it could have raised the result.
    fn set_level(
        &self,
        question: &Question<'_>,
        content: &Content,
        level: Level,
        role: impl FnOnce() -> Role,
    ) -> Result<Option<(&Rule, Level)>, Denial> {
        if !self.rules.set_levels() {
            return Ok(None);
        }
        let lowest = match content {
            Content { opaque: true, .. } => level,
            Content { credential: true, .. } => Level::Confirm,
            _ => Level::Read,
        };
        let facts = Facts::new(question, content, level, role(), &self.roles);
        let mut highest: Option<(&Rule, Level)> = None;
        let mut failures = Vec::new();
        for rule in self.rules.concerning(question.tool) {
            let Effect::SetLevel(wanted) = rule.effect else { continue };
            let wanted = wanted.max(lowest);
            match rule.matches(&facts) {
                Ok(true) if highest.is_none_or(|(_, highest)| wanted > highest) => highest = Some((rule, wanted)),
                Ok(_) => {}
                Err(problem) => failures.push((wanted, rule.failure(&problem))),
            }
        }
        let result = highest.map_or(level, |(_, level)| level);
        failures.into_iter().find(|(wanted, _)| *wanted > result).map_or(Ok(highest), |(_, denial)| Err(denial))
    }
}
