//! The decision: a plain function of the policy, the call and the time.

use super::{
    Policy, Quorum,
    catalog::Tool,
    condition::Facts,
    rules::{Effect, Rule},
};
use crate::{
    call::{Autonomy, Declared, Json, Level, Person, Role},
    clock::Time,
    proto::Reason,
};

pub struct Question<'a> {
    pub agent: &'a str,
    pub tool: &'a str,
    pub args: &'a Json<'a>,
    pub declared: &'a Declared,
    pub autonomy_cap: Option<Autonomy>,
    /// Who the agent acts for, if anyone; or why that could not be established.
    pub requester: Result<Option<&'a Person>, &'a Denial>,
    /// The call is tied to an approval, so even a read goes on to that approval.
    pub resumes: bool,
    pub now: Time,
}

pub struct Ruling {
    /// `None` for an unknown tool.
    pub level: Option<Level>,
    pub decision: Decision,
}

pub enum Decision {
    Deny(Denial),
    Read,
    /// The call goes on to approval.
    Guard(Guard),
}

#[derive(Clone)]
pub struct Denial {
    pub reason: Reason,
    pub rule: String,
    /// A clause that says why.
    pub why: String,
}

pub struct Guard {
    pub requester: Person,
    pub level: Level,
    /// Completes "This action ...".
    pub reason: String,
    pub quorum: Quorum,
}

impl Denial {
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        Self { reason, rule: String::new(), why: why.into() }
    }
}

impl Policy {
    /// The first step that applies decides: unknown tool, identity, role, autonomy, deny rules.
    pub fn decide(&self, question: &Question<'_>) -> Ruling {
        let Some(tool) = self.catalog.resolve(question.tool, question.declared) else {
            let why = match self.catalog.trusts_declared {
                true => "the policy does not list this tool, and the call declares no level for it",
                false => "the policy does not list this tool",
            };
            return Ruling { level: None, decision: Decision::Deny(Denial::new(Reason::UnknownTool, why)) };
        };
        Ruling { level: Some(tool.level), decision: self.decide_known(question, tool).unwrap_or_else(Decision::Deny) }
    }

    fn decide_known(&self, question: &Question<'_>, tool: Tool) -> Result<Decision, Denial> {
        let requester = question.requester.map_err(Denial::clone)?;
        let nobody = || Denial::new(Reason::UnknownRequester, "the call does not say who it is made for");
        if requester.is_none() && tool.level > Level::Read {
            return Err(nobody());
        }
        let role = self.roles.of(requester);
        if role < tool.role {
            let who = requester.map_or("a call with no requester", |person| person.subject.as_str());
            let has = if role == Role::None { "no role".into() } else { format!("the {role} role") };
            return Err(Denial::new(
                Reason::RoleTooLow,
                format!("it needs the {} role, and {who} has {has}", tool.role),
            ));
        }
        let autonomy = self.autonomy.min(question.autonomy_cap.unwrap_or(Autonomy::L4));
        if autonomy < tool.autonomy {
            let why = format!("it needs autonomy {}, and this agent runs at {autonomy}", tool.autonomy);
            return Err(Denial::new(Reason::AutonomyTooLow, why));
        }
        self.matching_rules(question, tool.level, role)?;
        if tool.level == Level::Read && !question.resumes {
            return Ok(Decision::Read);
        }
        let requester = requester.ok_or_else(nobody)?.clone();
        let quorum = Quorum::requester_alone(tool.role);
        let quorum = if requester.subject.is_service() { quorum.for_a_service() } else { quorum };
        Ok(Decision::Guard(Guard { requester, level: tool.level, reason: tool.reason, quorum }))
    }

    /// A deny rule that matches is reported before a rule that fails.
    fn matching_rules(&self, question: &Question<'_>, level: Level, role: Role) -> Result<(), Denial> {
        // Declaring a higher level must not slip a call past the rules for its listed one.
        let listed = self.catalog.listed_level(question.tool).unwrap_or(level);
        let mut rules = self.rules.concerning(question.tool);
        rules.retain(|rule| rule.covers(level) || rule.covers(listed));
        if rules.is_empty() {
            return Ok(());
        }
        let mut facts = Facts::new(question, level, role);
        let mut failure = None;
        for rule in rules {
            facts.level = level;
            let mut outcome = rule.matches(&facts);
            if listed != level && outcome == Ok(false) {
                facts.level = listed;
                outcome = rule.matches(&facts);
            }
            match (outcome, &rule.effect) {
                (Ok(false), _) => {}
                (Ok(true), Effect::Deny) => return Err(rule.denial()),
                (Err(problem), _) => failure = failure.or_else(|| Some(rule.failure(&problem))),
            }
        }
        failure.map_or(Ok(()), Err)
    }
}

impl Rule {
    fn denial(&self) -> Denial {
        let why = match self.message.as_str() {
            "" => format!("the rule `{}` forbids it", self.name),
            message => message.to_owned(),
        };
        Denial { reason: Reason::RuleDenied, rule: self.name.clone(), why }
    }

    fn failure(&self, problem: &str) -> Denial {
        let why = format!("the rule `{}` could not be applied, because {problem}", self.name);
        Denial { reason: Reason::RuleError, rule: self.name.clone(), why }
    }
}
