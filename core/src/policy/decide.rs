//! The decision: a plain function of the policy, the call and the time.

use super::{
    Approvals, Freeze, Limit, Lookup, MarkChange, Marks, Note, Offer, Policy, Quorum, Target, catalog::Tool,
    effect::Effect, level::Rating, matching::Matcher,
};
use crate::{
    call::{Autonomy, Declared, Json, Labels, Level, Person, Role},
    content::{Content, ResolvedPaths},
    reason::Reason,
    time::Time,
};

pub struct Question<'a> {
    pub agent: &'a str,
    pub conversation: &'a str,
    pub tool: &'a str,
    pub args: &'a Json<'a>,
    pub labels: &'a Labels,
    pub resolved: Option<&'a ResolvedPaths>,
    pub agent_path: &'a [String],
    pub declared: &'a Declared,
    pub autonomy_cap: Option<Autonomy>,
    /// Who the agent acts for, if anyone; or why that could not be established.
    pub requester: Result<Option<&'a Person>, &'a Denial>,
    /// The call is tied to an approval, so even a read goes on to that approval.
    pub resumes: bool,
    /// The freezes that are in force at `now`.
    pub freezes: &'a [Freeze],
    pub marks: &'a Marks,
    pub now: Time,
}

pub struct Ruling {
    /// `None` for an unknown tool, and where a `set_level` rule failed.
    pub level: Option<Level>,
    pub content: Content,
    pub decision: Decision,
    /// What the call does to marks, if it is allowed.
    pub mark_changes: Vec<MarkChange>,
    /// The marks that stand in its way.
    pub notes: Vec<Note>,
}

pub enum Decision {
    Deny(Denial),
    Read,
    /// The call is guarded: its answer depends on stored state, such as approvals and limits.
    Guard(Box<Guard>),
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
    /// The requester's role.
    pub role: Role,
    /// The lowest role that may use the tool.
    pub tool_role: Role,
    pub quorum: Quorum,
    pub handling: Handling,
    /// The rule that set the handling, if one did.
    pub rule: String,
    pub limits: Vec<Limit>,
    pub terms: Approvals,
    /// Whether an `unattended` rule would let the call run, if one matched it.
    pub may_run_unattended: bool,
    /// Whether a `remember` rule could cover the call, if one matched it.
    pub may_stand: bool,
    /// What `remember` rules offer, by their names. The call runs if all of any one stands, and a card offers the first.
    pub offers: Vec<Offer>,
}

pub enum Handling {
    Approval,
    /// People are asked, and the call is denied whatever they say.
    Proposal(Denial),
    Unattended,
}

impl From<Decision> for Ruling {
    fn from(decision: Decision) -> Self {
        Self { level: None, content: Content::EMPTY, decision, mark_changes: Vec::new(), notes: Vec::new() }
    }
}

impl Denial {
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        Self { reason, rule: String::new(), why: why.into() }
    }
}

impl Policy {
    /// The first step that applies decides: unknown tool, level, identity, freeze, role, autonomy, rules.
    pub fn decide(&self, question: &Question<'_>) -> Ruling {
        let rating = match self.rate(question, || self.requester_role(question)) {
            Ok(rating) => rating,
            Err(denial) => return Decision::Deny(denial).into(),
        };
        let ruling = self.decide_rated(question, &rating).unwrap_or_else(|denial| {
            let rule = self.rules.named(&denial.rule).filter(|_| denial.reason == Reason::RuleDenied);
            Ruling { notes: self.rules.notes(rule.as_slice(), question.marks), ..Decision::Deny(denial).into() }
        });
        Ruling { level: Some(rating.tool.level), content: rating.content, ..ruling }
    }

    pub(super) fn requester_role(&self, question: &Question<'_>) -> Role {
        self.roles.of(question.requester.ok().flatten())
    }

    /// Whether a call that was allowed, to someone with this `role`, may still run. If rules now hold it, this is the
    /// quorum that its approvers must meet, and the denial if they do not. An executor's sidecar need not list people,
    /// so their roles are left to the store, as are freezes.
    pub fn review(&self, question: &Question<'_>, role: Role) -> Result<Option<(Quorum, Denial)>, Denial> {
        let mut rating = self.rate(question, || role)?;
        rating.tool.raise_to(question.declared.level.unwrap_or(Level::Read));
        let tool = &rating.tool;
        if role < tool.role && self.catalog.listed_level(question.tool).is_some() {
            return Err(Denial::new(Reason::RoleTooLow, format!("it now needs the {} role", tool.role)));
        }
        self.has_autonomy(question, tool)?;
        let mut matcher = Matcher::new(self, question, &rating, role);
        matcher.deny_rules()?;
        matcher.proposal()?.1.map_or(Ok(()), Err)?;

        let requester = &question.requester.ok().flatten().ok_or_else(no_requester)?.subject;
        let holds = matcher.find(|effect| matches!(effect, Effect::RequireApproval(_))).or_deny()?;
        if Some(tool.level) != question.declared.level {
            return Err(Denial::new(Reason::GrantMismatch, format!("the policy has since made it {}", tool.level)));
        }
        Ok(holds.first().map(|rule| {
            let denial = rule.denial(Reason::GrantMismatch, "now asks for approvals that its grant lacks");
            (Quorum::of(&holds, tool.role, requester), denial)
        }))
    }

    fn decide_rated(&self, question: &Question<'_>, rating: &Rating<'_>) -> Result<Ruling, Denial> {
        let tool = &rating.tool;
        let requester = self.requester(question, tool)?;
        question.passes_freezes(tool)?;
        let role = self.role(requester, tool)?;
        self.has_autonomy(question, tool)?;

        let mut matcher = Matcher::new(self, question, rating, role);
        matcher.deny_rules()?;
        let (mut asking, proposal) = matcher.proposal()?;
        let holds = matcher.find(|effect| matches!(effect, Effect::RequireApproval(_))).or_deny()?;
        let is_held = proposal.is_some() || !holds.is_empty() || question.resumes;
        let may_mark = proposal.is_none() && !self.rules.marks.is_empty();
        let mark_changes = if may_mark { matcher.mark_changes(self, question)? } else { Vec::new() };
        if tool.level == Level::Read && !is_held {
            let has_no_owner =
                |lookup: &Lookup| self.rules.marks.owner(&lookup.name, question.conversation, None).is_none();
            if requester.is_none() && question.marks.lookups().iter().any(has_no_owner) {
                return Err(no_requester());
            }
            return Ok(Ruling { mark_changes, ..Decision::Read.into() });
        }

        let requester = requester.ok_or_else(no_requester)?.clone();
        let mut limits = matcher.limits(question)?;
        limits.retain(|_| proposal.is_none());
        let quorum = Quorum::of(&holds, tool.role, &requester.subject);

        // What an agent declares about an unlisted tool must not be enough to run it alone, and nobody knows what an
        // opaque call does.
        let may_run_alone =
            tool.level == Level::Confirm && rating.by_policy == Some(Level::Confirm) && !rating.content.opaque;
        let (handling, rule) = match proposal {
            Some(denial) => (Handling::Proposal(denial.clone()), denial.rule),
            None if may_run_alone
                && !is_held
                && let Some(rule) = matcher.find(|effect| matches!(effect, Effect::Unattended)).rules.first() =>
            {
                (Handling::Unattended, rule.name.clone())
            }
            None => (Handling::Approval, holds.first().map(|rule| rule.name.clone()).unwrap_or_default()),
        };
        let mut offers = Vec::new();
        let may_stand = matches!(handling, Handling::Approval) && holds.is_empty() && rating.may_stand();
        if may_stand {
            for (rule, offer) in matcher.offers(tool.role) {
                asking.push(rule);
                offers.extend(offer.ok());
            }
        }
        asking.extend(holds);
        let mut against = asking.clone();
        against.extend(rating.rule.into_iter().chain(matcher.lenient_rules().filter(|_| may_stand)));
        let notes = self.rules.notes(&against, question.marks);
        let guard = Box::new(Guard {
            terms: self.approvals.under(&asking, &quorum),
            may_run_unattended: may_run_alone && !is_held,
            may_stand,
            offers,
            requester,
            level: tool.level,
            reason: tool.reason.clone(),
            role,
            tool_role: tool.role,
            quorum,
            handling,
            rule,
            limits,
        });
        Ok(Ruling { mark_changes, notes, ..Decision::Guard(guard).into() })
    }

    pub(super) fn requester<'a>(&self, question: &Question<'a>, tool: &Tool) -> Result<Option<&'a Person>, Denial> {
        let is_named_service = |person: &Person| person.subject.is_service() && self.roles.names(&person.subject);
        match question.requester.map_err(Denial::clone)? {
            None if self.require_verified || tool.level > Level::Read => Err(no_requester()),
            Some(person) if self.require_verified && !person.verified && !is_named_service(person) => {
                let why = "the policy needs the requester's own token, or a service that its roles name";
                Err(Denial::new(Reason::UnknownRequester, why))
            }
            requester => Ok(requester),
        }
    }

    pub(super) fn role(&self, requester: Option<&Person>, tool: &Tool) -> Result<Role, Denial> {
        let role = self.roles.of(requester);
        if role >= tool.role {
            return Ok(role);
        }
        let who = requester.map_or("a call with no requester", |person| person.subject.as_str());
        let has = if role == Role::None { "no role".into() } else { format!("the {role} role") };
        Err(Denial::new(Reason::RoleTooLow, format!("it needs the {} role, and {who} has {has}", tool.role)))
    }

    pub(super) fn autonomy_for(&self, question: &Question<'_>) -> Autonomy {
        self.autonomy.min(question.autonomy_cap.unwrap_or(Autonomy::L4))
    }

    pub(super) fn has_autonomy(&self, question: &Question<'_>, tool: &Tool) -> Result<(), Denial> {
        let autonomy = self.autonomy_for(question);
        if autonomy >= tool.autonomy {
            return Ok(());
        }
        let why = format!("it needs autonomy {}, and this agent runs at {autonomy}", tool.autonomy);
        Err(Denial::new(Reason::AutonomyTooLow, why))
    }
}

impl Question<'_> {
    pub(super) fn passes_freezes(&self, tool: &Tool) -> Result<(), Denial> {
        let requester = self.requester.ok().flatten().map(|person| &person.subject);
        Target { agent: self.agent, requester, tool: self.tool, level: tool.level }.passes(self.freezes)
    }
}

pub(super) fn no_requester() -> Denial {
    Denial::new(Reason::UnknownRequester, "the call does not say who it is made for")
}

#[cfg(test)]
mod tests;
