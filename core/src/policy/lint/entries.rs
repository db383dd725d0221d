//! Mistakes in a tool's entry.

use super::{
    Finding, Problem,
    names::{holds_a_program, write_verb},
};
use crate::{
    call::Level,
    policy::{Policy, catalog::Tool, effect::Effect},
    text::likely_fix,
};

impl Policy {
    pub(super) fn lint_entry(&self, name: &str, tool: &Tool) -> Vec<Finding> {
        let Some(listing) = &tool.origin.0 else { return Vec::new() };
        let schema = listing.arguments.as_deref();
        let mut problems = Vec::from_iter(self.read_that_writes(name, tool));
        problems.extend(unread_arguments(name, tool, schema.unwrap_or_default()));
        if let Some(why) = &listing.lint_exempt {
            problems = Vec::from_iter(lint_exemption(name, why, !problems.is_empty()));
        }
        problems.extend(schema.into_iter().flat_map(|schema| missing_arguments(name, tool, schema)));
        let finding = |(check, message)| Finding {
            check,
            file: listing.file.display().to_string(),
            line: listing.line,
            tool: Some(name.into()),
            rule: None,
            message,
        };
        problems.into_iter().map(finding).collect()
    }

    fn read_that_writes(&self, name: &str, tool: &Tool) -> Option<Problem> {
        let takes_a_program = tool.content.as_ref().is_some_and(|content| content.takes_a_program());
        let verb = write_verb(name).filter(|_| !takes_a_program)?;
        let levels = self.levels_from(name, tool.level);
        if !levels.contains(&Level::Read) {
            return None;
        }
        // A rule that names the tool tells its writes from its reads. One for many tools may never have met it.
        let is_sorted_by_a_rule = self.rules.concerning(name).into_iter().any(|rule| {
            matches!(rule.effect, Effect::SetLevel(level) if level > Level::Read)
                && rule.globs.iter().any(|glob| glob == name)
        });
        let fix = match tool.level {
            Level::Read if !is_sorted_by_a_rule => "under `tools`, raise its level",
            _ if levels.len() == 1 => "narrow the `set_level` rule that makes it one,",
            _ => return None,
        };
        let message = format!("`{name}` is a read tool, but its name says `{verb}`; {fix} or give `lint_exempt: WHY`");
        Some(("read-tool-writes", message))
    }
}

fn lint_exemption(name: &str, why: &str, is_needed: bool) -> Option<Problem> {
    match why.trim() {
        _ if !is_needed => Some(("stale-exemption", format!("`{name}` needs no `lint_exempt`; remove it"))),
        "" | "true" | "false" | "yes" => {
            Some(("exemption-without-reason", format!("the `lint_exempt` of `{name}` must say why lint is wrong")))
        }
        _ => None,
    }
}

fn named_arguments(tool: &Tool) -> impl Iterator<Item = &String> {
    tool.content.iter().flat_map(|content| content.names())
}

fn unread_arguments(name: &str, tool: &Tool, schema: &[String]) -> Vec<Problem> {
    let is_unread = |argument: &&String| !named_arguments(tool).any(|named| named == *argument);
    let problem = |argument| {
        let fix = "under `tools`, name it with `shell`, `argv` or `sql`, or give `lint_exempt: WHY`";
        ("unread-argument", format!("`{name}` takes `{argument}`, which its entry does not read; {fix}"))
    };
    schema.iter().filter(|argument| holds_a_program(name, argument)).filter(is_unread).map(problem).collect()
}

fn missing_arguments(name: &str, tool: &Tool, schema: &[String]) -> Vec<Problem> {
    let known: Vec<_> = schema.iter().map(String::as_str).collect();
    let problem = |argument: &String| {
        let fix = if known.is_empty() { "it takes none".into() } else { likely_fix(argument, &known) };
        ("no-such-argument", format!("the entry of `{name}` names `{argument}`, which its schema lacks; {fix:.200}"))
    };
    named_arguments(tool).filter(|argument| !schema.contains(argument)).map(problem).collect()
}
