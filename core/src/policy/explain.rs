//! A decision, step by step, for the people who write the policy. The steps are `decide`'s own.

use super::{
    Action, Decision, Denial, Guard, Handling, Offer, Policy, Question, Ruling, effect::Effect, level::Rating,
    matching::Matcher, rules::Rule,
};
use crate::{
    call::{Call, Level, Role, Secrets},
    content::Kind,
    reason::Reason,
    time::in_words,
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

/// What has a bearing on the offers of the `remember` rules that match a call.
struct Offers<'a> {
    decision: &'a Decision,
    rating: &'a Rating<'a>,
    /// The rule under which standing approvals cover the call.
    covered_by: Option<&'a str>,
    holds_secret: bool,
}

impl Offers<'_> {
    fn explain(&self, offer: &Result<Offer, String>) -> String {
        let nothing = |why: &str| format!("matches, but offers nothing, because {why}");
        let guard = match self.guard() {
            Ok(guard) => guard,
            Err(why) => return nothing(&why),
        };
        let Offer { scope, duration, calls, .. } = match offer {
            Ok(offer) => offer,
            Err(why) => return nothing(why),
        };
        let phrases: Vec<_> = scope.phrases.iter().map(|phrase| format!("{:?}", phrase.text)).collect();
        // A phrase may quote the secret in a form that redaction does not know.
        let phrases = if self.holds_secret { "its scope".into() } else { phrases.join(" and ") };
        let first = guard.offers.first().map_or(&scope.rule, |first| &first.scope.rule);
        match self.covered_by {
            Some(rule) if rule == scope.rule => format!("matches, and a person has let {phrases} stand"),
            _ if self.holds_secret => nothing("the call holds a secret"),
            _ if *first != scope.rule => format!("matches with {phrases}, but people are offered the rule `{first}`"),
            _ => format!(
                "matches, and offers to let {phrases} stand for up to {} and {calls} later calls",
                in_words(*duration)
            ),
        }
    }

    /// An error says why no rule could make an offer.
    fn guard(&self) -> Result<&Guard, String> {
        let Rating { tool, content, .. } = self.rating;
        Err(match self.decision {
            Decision::Guard(guard) if guard.may_stand => return Ok(guard),
            Decision::Deny(_) => "the call is denied".into(),
            Decision::Guard(guard) if matches!(guard.handling, Handling::Unattended) => {
                format!("the rule `{}` runs the call with nobody asked", guard.rule)
            }
            _ if content.opaque => "the call is opaque".into(),
            _ if content.credential => "the call hands out a credential".into(),
            Decision::Guard(guard) if tool.level == Level::Confirm => {
                format!("the rule `{}` holds the call every time", guard.rule)
            }
            _ => format!("the call is {}, and only a confirm call can stand", tool.level),
        })
    }
}

impl Policy {
    /// `answer` is the check's final reason, rule and message. It is passed in because stored state, such as a full
    /// limit, can change what the policy alone would say.
    ///
    /// `call` is searched for secrets, also in the parts that decide nothing, such as its preview.
    pub fn explain(&self, call: &Call, question: &Question<'_>, answer: (Reason, &str, &str)) -> Vec<Step> {
        let mut steps = Steps(Vec::new());
        let (reason, rule, message) = answer;
        let (secrets, holds_secret) = self.secrets_of(call, question);
        if let Some((rating, role)) = self.explain_admission(question, &secrets, &mut steps) {
            let deciding = match reason {
                Reason::RuleDenied
                | Reason::RuleError
                | Reason::ProposeOnly
                | Reason::Unattended
                | Reason::StandingApproval
                | Reason::RateLimited => rule,
                _ => "",
            };
            let Ruling { decision, notes, .. } = self.decide(question);
            let offers = Offers {
                decision: &decision,
                rating: &rating,
                covered_by: (reason == Reason::StandingApproval).then_some(rule),
                holds_secret,
            };
            for note in notes {
                let note = if holds_secret { note.without_value() } else { note };
                steps.note("mark", self.redactor.text(&note.for_people(), &secrets), false);
            }
            self.explain_rules(question, (&offers, role), deciding, &mut steps);
            if steps.0.iter().all(|step| !step.decided) {
                let detail = match decision {
                    Decision::Read => "a read that no rule holds back needs none".into(),
                    Decision::Guard(guard) if reason == Reason::AwaitingApproval => self.explain_wait(&guard),
                    Decision::Guard(_) | Decision::Deny(_) => message.to_owned(),
                };
                steps.note("approval", detail, true);
            }
        }
        steps.0
    }

    fn explain_admission(
        &self,
        question: &Question<'_>,
        secrets: &Secrets,
        steps: &mut Steps,
    ) -> Option<(Rating<'_>, Role)> {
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
            steps.note("content", self.redactor.text(&detail, secrets), false);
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

    /// Also says whether the call itself holds one, and not only what the agent says about it.
    fn secrets_of(&self, call: &Call, question: &Question<'_>) -> (Secrets, bool) {
        let args = question.args.canonical();
        let justification = call.context.as_ref().map_or("", |context| &context.justification);
        let mut secrets =
            self.redactor.secrets(&args, call.preview.as_ref(), &[justification, &question.declared.reason]);
        let holds_one = self.redactor.labels(question.labels, &mut secrets) != *question.labels
            || self.redactor.args(&args, &secrets).is_some()
            || call.preview.as_ref().is_some_and(|preview| self.redactor.preview(preview, &secrets) != *preview);
        (secrets, holds_one)
    }

    /// Who must approve, and those of the times that are not the policy's usual ones.
    fn explain_wait(&self, Guard { quorum, terms, .. }: &Guard) -> String {
        let unusual = |time, usual| Some(time).filter(|time| *time != usual);
        let times = [
            ("people must answer within", unusual(terms.pending_for, self.approvals.pending_for)),
            ("they are reminded every", terms.remind_every),
            ("once approved, it must run within", unusual(terms.valid_for, self.approvals.valid_for)),
        ];
        let times = times.into_iter().filter_map(|(what, time)| Some(format!("; {what} {}", in_words(time?))));
        format!("it needs the approval of {quorum}{}", times.collect::<String>())
    }

    fn explain_rules(
        &self,
        question: &Question<'_>,
        (offers, role): (&Offers<'_>, Role),
        deciding: &str,
        steps: &mut Steps,
    ) {
        let mut matcher = Matcher::new(self, question, offers.rating, role);
        let offered = matcher.offers(offers.rating.tool.role);
        let outcomes = matcher.outcomes();
        let mut unmatched = 0;
        let label = |rule: &Rule| format!("{} ({})", rule.name, rule.effect.word());
        for (rule, outcome) in outcomes {
            let said = match &outcome {
                Ok(true) if matches!(rule.effect, Effect::Unattended) && rule.name != deciding => {
                    "matches, but runs alone only a call that the policy makes confirm, that is not opaque, and that no other \
                     rule holds back".into()
                }
                Ok(true) if let Some((_, offer)) = offered.iter().find(|(one, _)| one.name == rule.name) => {
                    self.redactor.text(&offers.explain(offer), &Secrets::default())
                }
                Ok(true) if let Effect::Mark(marking) = &rule.effect => match marking.action {
                    Action::Set { after_success: true, .. } => format!("matches: success sets `{}`", marking.name),
                    Action::Set { .. } => format!("matches: an allowed call sets `{}`", marking.name),
                    Action::Clear => format!("matches: an allowed call clears `{}`", marking.name),
                },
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
