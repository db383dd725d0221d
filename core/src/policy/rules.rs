//! The policy's rules, and which of them concern a tool.

use std::{collections::BTreeMap, path::Path, sync::Arc, thread};

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde_saphyr::Spanned;

use super::{
    Denial, LimitRule, PolicyError,
    condition::{Condition, Facts, PARSER_STACK},
    effect::Effect,
    error::Mistake,
    file,
    include::Part,
    marks::{Action, Kinds, Marking},
    times::Times,
};
use crate::{
    call::{Level, limits},
    reason::Reason,
    time::Span,
};

/// Conditions that may take more CEL steps than this count as slow, so that the caller can keep them off the runtime's
/// threads.
const INLINE_STEPS: usize = 2048;

pub struct Rule {
    pub name: String,
    pub file: Arc<Path>,
    pub line: u64,
    /// This is empty for a rule that names no tools, and so concerns all of them.
    pub globs: Vec<String>,
    levels: Option<Vec<Level>>,
    pub when: Option<Condition>,
    pub unless: Option<Condition>,
    pub effect: Effect,
    pub(super) times: Times,
    message: String,
}

pub struct Rules {
    /// The rules are sorted by name, so that their order in the file decides nothing.
    rules: Vec<Rule>,
    globs: GlobSet,
    /// For each glob, the index of its rule.
    owners: Vec<usize>,
    /// The rules that name no tools, and so concern all.
    general: Vec<usize>,
    loops: u32,
    set_levels: bool,
    pub(super) marks: Kinds,
}

impl Rule {
    fn new(written: &Spanned<file::Rule>, key: &str, file: &Arc<Path>) -> Result<Self, Mistake> {
        let rule = &written.value;
        let mistake = |field: &str, problem| mistake_in(written, key, field, problem);
        if rule.name.trim().is_empty() {
            return Err(mistake("name", "give the rule a name".into()));
        }
        limits::NAME.check("it", rule.name.len()).map_err(|error| mistake("name", error.to_string()))?;
        limits::TEXT.check("it", rule.message.len()).map_err(|error| mistake("message", error.to_string()))?;
        let compile = |field: &str, source: &Option<Spanned<String>>| {
            source
                .as_ref()
                .map(|source| Condition::compile(&source.value))
                .transpose()
                .map_err(|why| mistake(field, why))
        };
        Ok(Self {
            name: rule.name.clone(),
            file: file.clone(),
            line: written.referenced.line(),
            globs: rule.tools.iter().flat_map(|tools| &tools.value).map(|glob| glob.trim().to_owned()).collect(),
            levels: not_empty(&rule.levels, key, "levels")?.map(|levels| levels.value.clone()),
            when: compile("when", &rule.when)?,
            unless: compile("unless", &rule.unless)?,
            effect: Effect::new(rule).map_err(|(field, problem)| mistake(field, problem))?,
            times: Times::new(rule).map_err(|(field, problem)| mistake(field, problem))?,
            message: rule.message.clone(),
        })
    }

    /// The rule's own message, or else one that says what it `does`.
    pub(super) fn denial(&self, reason: Reason, does: &str) -> Denial {
        let why =
            if self.message.is_empty() { format!("the rule `{}` {does}", self.name) } else { self.message.clone() };
        Denial { reason, rule: self.name.clone(), why }
    }

    /// The denial for a call to which the rule could not be applied.
    pub(super) fn failure(&self, problem: &str) -> Denial {
        let why = format!("the rule `{}` could not be applied, because {problem}", self.name);
        Denial { reason: Reason::RuleError, rule: self.name.clone(), why }
    }

    /// All of its CEL.
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Condition> {
        let own = match &self.effect {
            Effect::Remember(remember) => Some(&remember.scope),
            Effect::Mark(marking) => marking.value.as_ref(),
            Effect::Limit(limit) => limit.sum.as_ref().map(|(sum, _)| sum),
            _ => None,
        };
        self.when.iter().chain(&self.unless).chain(own)
    }

    /// The mark that it sets, if it is such a rule.
    pub(super) fn sets(&self) -> Option<&Marking> {
        match &self.effect {
            Effect::Mark(marking) if marking.action != Action::Clear => Some(marking),
            _ => None,
        }
    }

    /// The names of the marks that it asks about.
    pub(super) fn reads(&self) -> impl Iterator<Item = &str> {
        self.expressions().flat_map(|condition| &condition.marks).map(|read| read.name.as_str())
    }

    fn loops(&self) -> u32 {
        self.expressions().map(|condition| condition.loops).max().unwrap_or(0)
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

fn mistake_in(written: &Spanned<file::Rule>, key: &str, field: &str, problem: String) -> Mistake {
    let rule = &written.value;
    let own_place = match field.split_once('.').map_or(field, |(outer, _)| outer) {
        "when" => rule.when.as_ref().map(|when| when.referenced),
        "unless" => rule.unless.as_ref().map(|unless| unless.referenced),
        "quorum" => rule.quorum.as_ref().map(|quorum| quorum.referenced),
        "remember" => rule.remember.as_ref().map(|remember| remember.referenced),
        "limit" => rule.limit.as_ref().map(|limit| limit.referenced),
        "mark" => rule.mark.as_ref().map(|mark| mark.referenced),
        _ => None,
    };
    Mistake::at(own_place.unwrap_or(written.referenced), format!("{key}.{field}"), problem)
}

fn in_own_file(parts: &[Part], mistake: Mistake) -> PolicyError {
    mistake.in_file(parts.last().map_or(Path::new(""), |part| &part.path))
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
    pub(super) fn new(parts: &[Part]) -> Result<Self, PolicyError> {
        let compiled = thread::scope(|scope| {
            let compiler = thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || Self::compile(parts));
            compiler.map_err(Mistake::whole)?.join().map_err(|_| Mistake::whole("the rules could not be compiled"))
        });
        compiled.map_err(|mistake| in_own_file(parts, mistake))?
    }

    fn compile(parts: &[Part]) -> Result<Self, PolicyError> {
        let written =
            parts.iter().flat_map(|part| part.file.rules.iter().enumerate().map(move |(at, rule)| (part, at, rule)));
        let mut by_name: Vec<_> = written.collect();
        by_name.sort_by_key(|(_, _, rule)| &rule.value.name);
        let mut rules = Vec::<Rule>::new();
        let mut owners = Vec::new();
        let mut general = Vec::new();
        let mut globs = GlobSetBuilder::new();
        for &(part, position, rule) in &by_name {
            let key = format!("rules[{position}]");
            let here = |mistake| part.mistake(mistake);
            if let Some(other) = rules.last().filter(|other| other.name == rule.value.name) {
                let (name, file, line) = (&other.name, other.file.display(), other.line);
                let problem = format!("another rule is named `{name}`, at {file}:{line}; rename one");
                return Err(here(Mistake::at(rule.referenced, format!("{key}.name"), problem)));
            }
            match not_empty(&rule.value.tools, &key, "tools").map_err(here)? {
                None => general.push(rules.len()),
                Some(tools) => {
                    for pattern in &tools.value {
                        let bad = |error: globset::Error| {
                            here(Mistake::at(tools.referenced, format!("{key}.tools"), error.to_string()))
                        };
                        globs.add(Glob::new(pattern.trim()).map_err(bad)?);
                        owners.push(rules.len());
                    }
                }
            }
            rules.push(Rule::new(rule, &key, &part.path).map_err(here)?);
        }
        let loops = rules.iter().map(Rule::loops).max().unwrap_or(0);
        let set_levels = rules.iter().any(|rule| matches!(rule.effect, Effect::SetLevel(_)));
        let marks = Kinds::of(&rules).map_err(|(index, (field, problem))| {
            let (part, position, written) = by_name[index];
            part.mistake(mistake_in(written, &format!("rules[{position}]"), field, problem))
        })?;
        let globs = globs.build().map_err(|error| in_own_file(parts, Mistake::whole(error)))?;
        Ok(Self { rules, globs, owners, general, loops, set_levels, marks })
    }

    pub fn all(&self) -> &[Rule] {
        &self.rules
    }

    pub(super) fn named(&self, name: &str) -> Option<&Rule> {
        self.rules.binary_search_by(|rule| rule.name.as_str().cmp(name)).ok().map(|index| &self.rules[index])
    }

    /// Whether a `remember` rule still has this name and digest.
    pub fn remembers(&self, name: &str, digest: &str) -> bool {
        self.named(name).is_some_and(|rule| matches!(&rule.effect, Effect::Remember(one) if one.digest == digest))
    }

    pub fn limit(&self, name: &str) -> Option<&LimitRule> {
        if let Effect::Limit(limit) = &self.named(name)?.effect { Some(limit) } else { None }
    }

    /// How long a call can go on bearing on later ones, through a mark or a limit.
    pub fn longest_memory(&self) -> Span {
        let memory = |rule: &Rule| match &rule.effect {
            Effect::Limit(limit) => limit.per,
            Effect::Mark(marking) if let Action::Set { duration, .. } = marking.action => duration,
            _ => Span::zero(),
        };
        self.rules.iter().map(memory).max().unwrap_or_default()
    }

    /// Where each mark that the call's rules could ask about is kept, by its name.
    pub fn mark_slots(
        &self,
        tool: &str,
        (agent, conversation, requester): (&str, &str, Option<&str>),
    ) -> BTreeMap<String, String> {
        let slot = |name: &str| Some((name.into(), self.marks.owner(name, conversation, requester)?.slot(agent, name)));
        self.concerning(tool).into_iter().flat_map(Rule::reads).filter_map(slot).collect()
    }

    /// Whether any rule sets a level.
    pub(super) fn set_levels(&self) -> bool {
        self.set_levels
    }

    /// Whether a tool's rules could take long over arguments of `size` bytes: `cel` has no cost limit.
    pub fn may_be_slow(&self, tool: &str, size: usize) -> bool {
        let is_slow = |loops| (size / 2).saturating_pow(loops) > INLINE_STEPS;
        size > limits::INLINE_ARGS
            || (is_slow(self.loops) && self.concerning(tool).iter().any(|rule| is_slow(rule.loops())))
    }

    /// The rules whose `tools` cover this tool, sorted by name.
    pub(super) fn concerning(&self, tool: &str) -> Vec<&Rule> {
        let mut found = self.globs.matches(tool);
        found.iter_mut().for_each(|glob| *glob = self.owners[*glob]);
        found.extend(&self.general);
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|index| &self.rules[index]).collect()
    }
}
