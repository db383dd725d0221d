//! Which rules match one call.

use super::{
    Denial, Limit, MarkChange, Policy, Question, condition::Facts, decide::no_requester, effect::Effect, level::Rating,
    remember::Offer, rules::Rule,
};
use crate::{
    call::{Level, Role},
    reason::Reason,
};

pub struct Matcher<'a> {
    rules: Vec<&'a Rule>,
    /// This is `None` where no rule concerns the call, which saves building it.
    facts: Option<Facts<'a>>,
    /// The call's level, then the one that the policy gives it if that is lower: declaring a higher level must not
    /// slip a call past the rules for that one.
    levels: [Option<Level>; 2],
}

/// The rules that match, sorted by name, and the denial from the first rule that failed.
pub struct Matches<'a> {
    pub rules: Vec<&'a Rule>,
    failure: Option<Denial>,
}

impl<'a> Matcher<'a> {
    pub fn new(policy: &'a Policy, question: &Question<'a>, rating: &'a Rating<'_>, role: Role) -> Self {
        let level = rating.tool.level;
        let levels = [Some(level), rating.by_policy.filter(|by_policy| *by_policy != level)];
        let mut rules = policy.rules.concerning(question.tool);
        rules.retain(|rule| !matches!(rule.effect, Effect::SetLevel(_)));
        rules.retain(|rule| levels.iter().flatten().any(|level| rule.covers(*level)));
        Self {
            facts: (!rules.is_empty()).then(|| Facts::new(question, &rating.content, level, role, &policy.roles)),
            rules,
            levels,
        }
    }

    /// Tries the rules that have the `wanted` effect.
    pub fn find(&mut self, wanted: fn(&Effect) -> bool) -> Matches<'a> {
        let mut found = Matches { rules: Vec::new(), failure: None };
        let Some(facts) = &mut self.facts else { return found };
        for rule in self.rules.iter().filter(|rule| wanted(&rule.effect)) {
            match outcome(rule, facts, self.levels) {
                Ok(true) => found.rules.push(rule),
                Err(problem) if found.failure.is_none() => found.failure = Some(rule.failure(&problem)),
                Err(_) | Ok(false) => {}
            }
        }
        found
    }

    /// What each rule makes of the call, whatever its effect.
    pub fn outcomes(self) -> Vec<(&'a Rule, Result<bool, String>)> {
        let Some(mut facts) = self.facts else { return Vec::new() };
        self.rules.into_iter().map(|rule| (rule, outcome(rule, &mut facts, self.levels))).collect()
    }

    /// A deny rule that matches is reported before one that fails.
    pub fn deny_rules(&mut self) -> Result<(), Denial> {
        let found = self.find(|effect| matches!(effect, Effect::Deny));
        match found.rules.first() {
            Some(rule) => Err(rule.denial(Reason::RuleDenied, "forbids it")),
            None => found.or_deny().map(drop),
        }
    }

    /// The `propose` rules that match, and what the call is told if any does.
    pub fn proposal(&mut self) -> Result<(Vec<&'a Rule>, Option<Denial>), Denial> {
        let rules = self.find(|effect| matches!(effect, Effect::Propose)).or_deny()?;
        let does = "only lets it be proposed to people, and it will not run whatever they answer";
        let denial = rules.first().map(|rule| rule.denial(Reason::ProposeOnly, does));
        Ok((rules, denial))
    }

    /// The limits that the call counts against.
    pub fn limits(&mut self, question: &Question<'_>) -> Result<Vec<Limit>, Denial> {
        self.each(
            |effect| matches!(effect, Effect::Limit(_)),
            |rule, facts| {
                let Effect::Limit(limit) = &rule.effect else { return None };
                Some(limit.apply(rule, facts, question.conversation).map_err(|problem| rule.failure(&problem)))
            },
        )
    }

    /// What the call does to marks, if it is allowed.
    pub fn mark_changes(&mut self, policy: &Policy, question: &Question<'_>) -> Result<Vec<MarkChange>, Denial> {
        self.each(
            |effect| matches!(effect, Effect::Mark(_)),
            |rule, facts| {
                let Effect::Mark(marking) = &rule.effect else { return None };
                let requester = question.requester.ok().flatten().map(|person| person.subject.as_str());
                let owner =
                    policy.rules.marks.owner(&marking.name, question.conversation, requester).ok_or_else(no_requester);
                Some(owner.and_then(|owner| marking.change(rule, facts, owner).map_err(|why| rule.failure(&why))))
            },
        )
    }

    fn each<T>(
        &mut self,
        wanted: fn(&Effect) -> bool,
        apply: impl Fn(&Rule, &Facts<'_>) -> Option<Result<T, Denial>>,
    ) -> Result<Vec<T>, Denial> {
        let rules = self.find(wanted).or_deny()?;
        let Some((facts, level)) = self.facts.as_mut().zip(self.levels[0]) else { return Ok(Vec::new()) };
        facts.level = level;
        rules.into_iter().filter_map(|rule| apply(rule, facts)).collect()
    }

    /// The rules that could have spared the call its question, whether or not they match.
    pub fn lenient_rules(&self) -> impl Iterator<Item = &'a Rule> {
        self.rules.iter().copied().filter(|rule| matches!(rule.effect, Effect::Unattended | Effect::Remember(_)))
    }

    /// What each `remember` rule that matches offers, or why it offers nothing. One that fails offers nothing, so the
    /// call is asked about as if it were not there.
    pub fn offers(&mut self, tool_role: Role) -> Vec<(&'a Rule, Result<Offer, String>)> {
        let rules = self.find(|effect| matches!(effect, Effect::Remember(_))).rules;
        let Some(facts) = &mut self.facts else { return Vec::new() };
        facts.level = Level::Confirm;
        let offer = |rule: &'a Rule| match &rule.effect {
            Effect::Remember(remember) => Some((rule, remember.offer(rule, facts, tool_role))),
            _ => None,
        };
        rules.into_iter().filter_map(offer).collect()
    }
}

fn outcome(rule: &Rule, facts: &mut Facts<'_>, levels: [Option<Level>; 2]) -> Result<bool, String> {
    let mut outcomes = levels.into_iter().flatten().map(|level| {
        facts.level = level;
        rule.matches(facts)
    });
    outcomes.find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))
}

impl<'a> Matches<'a> {
    /// A rule that would hold a call back must not be skipped because it failed.
    pub fn or_deny(self) -> Result<Vec<&'a Rule>, Denial> {
        self.failure.map_or(Ok(self.rules), Err)
    }
}
