//! The levels that the calls to a listed tool can have.

use std::collections::BTreeSet;

use super::always_matches;
use crate::{
    call::Level,
    policy::{Policy, catalog::Tool, effect::Effect, rules::Rule},
};

impl Policy {
    /// The tool as it is at each level that `rule` can find it at.
    pub(super) fn as_seen_by(&self, rule: &Rule, name: &str, tool: &Tool) -> Vec<Tool> {
        let mut levels = by_content(tool);
        if !matches!(rule.effect, Effect::SetLevel(_)) {
            let set: Vec<_> = levels.iter().flat_map(|level| self.levels_from(name, *level)).collect();
            // No rule lowers an opaque call, so a tool whose content is read keeps its levels.
            levels.retain(|_| tool.content.is_some());
            levels.extend(set);
        }
        let at = |level| {
            let mut tool = tool.clone();
            tool.move_to(level);
            tool
        };
        levels.into_iter().filter(|level| rule.covers(*level)).map(at).collect()
    }

    /// What the `set_level` rules can make of a call that comes to them at `level`.
    pub(super) fn levels_from(&self, name: &str, level: Level) -> BTreeSet<Level> {
        let rules = self.rules.concerning(name).into_iter().filter(|rule| rule.covers(level));
        let set = rules.filter_map(|rule| match rule.effect {
            Effect::SetLevel(level) => Some((level, always_matches(rule))),
            _ => None,
        });
        let set: Vec<_> = set.collect();
        let floor = set.iter().filter(|(_, always)| *always).map(|(level, _)| *level).max();
        let levels = set.iter().map(|(level, _)| *level).filter(|level| Some(*level) >= floor);
        levels.chain([floor.unwrap_or(level)]).collect()
    }
}

fn by_content(tool: &Tool) -> BTreeSet<Level> {
    match &tool.content {
        Some(content) if content.takes_a_program() => [Level::Read, Level::Confirm, Level::Destructive].into(),
        // A path or a URL that cannot be read is never a read.
        Some(_) => [tool.level, tool.level.max(Level::Confirm)].into(),
        None => [tool.level].into(),
    }
}
