//! A decision, step by step, for the people who write the policy. The steps are `decide`'s own.

use super::{
    Decision, Denial, Policy, Question,
    level::Rating,
    matching::Matcher,
    rules::{Effect, Rule},
};
use crate::{
    call::{Role, Secrets},
    content::Kind,
    reason::Reason,
};

pub struct Step {
    pub name: &'static str,
    pub detail: String,
    /// Whether this step decided the call.
    pub decided: bool,
    /// The rule that matched or failed, if this step is one.
    pub reached: Option<String>,
}

/// Rules that played no part are listed only up to this number, so that an explanation fits one message.
const MOST_UNMATCHED_RULES: usize = 200;

struct Steps(Vec<Step>);

impl Steps {
    fn note(&mut self, name: &'static str, detail: String, decided: bool) {
        self.0.push(Step { name, detail, decided, reached: None });
    }

    /// Records a step, and returns `None` if it denied the call.
    fn take<T>(&mut self, name: &'static str, outcome: Result<T, Denial>, say: impl FnOnce(&T) -> String) -> Option<T> {
        self.note(name, outcome.as_ref().map_or_else(|denial| denial.why.clone(), say), outcome.is_err());
        outcome.ok()
    }
}

impl Policy {
    /// `answer` is the check's final reason, rule and message. It is passed in because stored state, such as a full
    /// limit, can change what the policy alone would say.
    pub fn explain(&self, question: &Question<'_>, answer: (Reason, &str, &str)) -> Vec<Step> {
        let mut steps = Steps(Vec::new());
        let (reason, rule, message) = answer;
        if let Some((rating, role)) = self.explain_admission(question, &mut steps) {
            let deciding = match reason {
                Reason::RuleDenied
                | Reason::RuleError
                | Reason::ProposeOnly
                | Reason::Unattended
                | Reason::RateLimited => rule,
                _ => "",
            };
            self.explain_rules(question, (&rating, role), deciding, &mut steps);
            if steps.0.iter().all(|step| !step.decided) {
                let detail = match self.decide(question).decision {
                    Decision::Read => "a read that no rule holds back needs none".into(),
                    Decision::Guard(guard) if reason == Reason::AwaitingApproval => {
                        format!("it needs the approval of {}", guard.quorum)
                    }
                    Decision::Guard(_) | Decision::Deny(_) => message.to_owned(),
                };
                steps.note("approval", detail, true);
            }
        }
        steps.0
    }

    fn explain_admission(&self, question: &Question<'_>, steps: &mut Steps) -> Option<(Rating<'_>, Role)> {
        let rating = self.rate(question, || self.requester_role(question));
        let rating = steps.take("tool", rating, |rating| self.whence_level(question, rating))?;
        let tool = &rating.tool;
        if let Some(arguments) = &tool.content {
            let content = &rating.content;
            let detail = match content.kind {
                Kind::Read if arguments.takes_a_program() => {
                    "read, because no part of it changes or sends anything".into()
                }
                kind if arguments.takes_a_program() || content.opaque => format!("{kind}, because {}", content.cause),
                _ if content.effects.is_empty() => "it only reads".into(),
                _ => format!("it would {}", content.effects_by_gravity()[0]),
            };
            steps.note("content", self.redactor.text(&detail, &Secrets::default()), false);
        }
        if let Some((rule, level)) = rating.rule.zip(rating.by_policy) {
            let detail = format!("{} (set_level) matches, and makes it {level}", rule.name);
            steps.0.push(Step { name: "rule", detail, decided: false, reached: Some(rule.name.clone()) });
        }
        let requester = steps.take("requester", self.requester(question, tool), |person| match person {
            Some(person) if person.verified => format!("{}, verified", person.subject),
            Some(person) => format!("{}, on the agent's word", person.subject),
            None => "nobody".into(),
        })?;
        steps.take("freeze", question.passes_freezes(tool), |()| "none stops it".into())?;
        let whence = self.roles.whence(requester);
        let role =
            self.role(requester, tool).map_err(|denial| Denial { why: format!("{}, {whence}", denial.why), ..denial });
        let role = steps.take("role", role, |role| format!("{role}, {whence}; it needs {}", tool.role))?;
        steps.take("autonomy", self.has_autonomy(question, tool), |()| {
            format!("{}; it needs {}", self.autonomy_for(question), tool.autonomy)
        })?;
        Some((rating, role))
    }

    fn whence_level(&self, question: &Question<'_>, rating: &Rating<'_>) -> String {
        let level = rating.tool.level;
        match (self.catalog.tools.get(question.tool), rating.by_policy) {
            (None, _) if Some(level) == question.declared.level => {
                format!("{level}, as the call declares; the policy does not list it")
            }
            (None, _) => format!("{level}, for this call; the policy does not list the tool"),
            (Some(listed), by_policy) if by_policy != Some(level) => {
                format!("{level}, as the call declares; {} says {}", listed.origin, listed.level)
            }
            (Some(listed), _) if listed.level == level => format!("{level}, from {}", listed.origin),
            (Some(listed), _) => format!("{level}, for this call; {} says {}", listed.origin, listed.level),
        }
    }

    fn explain_rules(
        &self,
        question: &Question<'_>,
        (rating, role): (&Rating<'_>, Role),
        deciding: &str,
        steps: &mut Steps,
    ) {
        let outcomes = Matcher::new(self, question, rating, role).outcomes();
        let mut unmatched = 0;
        let label = |rule: &Rule| format!("{} ({})", rule.name, rule.effect.word());
        for (rule, outcome) in outcomes {
            let said = match &outcome {
                Ok(true) if matches!(rule.effect, Effect::Unattended) && rule.name != deciding => {
                    "matches, but runs alone only a call that the policy makes confirm, that is not opaque, and that no other \
                     rule holds back".into()
                }
                Ok(true) => "matches".into(),
                Err(problem) => format!("fails, because {problem}"),
                Ok(false) => {
                    unmatched += 1;
                    "does not match".into()
                }
            };
            if outcome != Ok(false) || unmatched <= MOST_UNMATCHED_RULES {
                let detail = format!("{} {said}", label(rule));
                let decided = rule.name == deciding;
                steps.0.push(Step {
                    name: "rule",
                    detail,
                    decided,
                    reached: (outcome != Ok(false)).then(|| rule.name.clone()),
                });
            }
        }
        if unmatched > MOST_UNMATCHED_RULES {
            steps.note("rule", format!("{} more do not match", unmatched - MOST_UNMATCHED_RULES), false);
        }
    }
}
