//! The person who answers: casting their votes, and recording them or their refusal in their name.

use std::sync::Arc;

use sayso_core::{
    approval::{Approval, ApprovalState, Ballot, Standing, Status},
    call::{Person, Redactor, Role, Secrets},
    policy::{Policy, Roles, Voter},
    reason::Reason,
    time::{Span, Time},
};

use super::{Gate, Recorded, Stand, Viewer, events, roles::RoleLookup, stopping, wording};
use crate::{
    audit::Event,
    identity::Caller,
    proto::{EventKind, Outcome},
    store::{Record, StoreError, Txn},
};

pub struct Answerer {
    pub person: Person,
    pub viewer: Viewer,
    credential: String,
    roles: RoleLookup,
    policy: Arc<Policy>,
}

/// A vote that has been counted, and is not saved yet.
pub struct Cast {
    pub approval: Approval,
    /// There are none where the vote changed nothing.
    pub events: Vec<Event>,
    pub standing: Option<Standing>,
}

impl Gate {
    pub(super) fn answerer(&self, caller: &Caller, person: Person) -> Answerer {
        Answerer {
            person,
            viewer: self.viewer(caller),
            credential: caller.credential.clone(),
            roles: self.roles.clone(),
            policy: self.policy.load_full(),
        }
    }
}

impl Answerer {
    /// Those of this approval's own agent.
    pub fn roles_for(&self, txn: &Txn, approval: &Approval) -> Arc<Roles> {
        self.roles.roles(&approval.key.agent, txn.agent_roles())
    }

    pub fn voter(&self, txn: &Txn, approval: &Approval) -> Voter {
        self.roles_for(txn, approval).voter(&self.person)
    }

    pub fn approve(
        &self,
        txn: &Txn,
        mut approval: Approval,
        message: String,
        send_time: Option<Time>,
    ) -> Result<Cast, Reason> {
        let roles = &self.roles_for(txn, &approval);
        let mut events = Vec::new();
        // A vote that no longer counts must not help this one to complete the quorum.
        if approval.status(txn.now) == Status::Waiting {
            let lost = approval.recount(roles, Span::zero(), txn.now);
            events.extend(if lost.is_empty() { Vec::new() } else { events::recounted(&approval, &lost) });
        }
        let ballot = Ballot { person: &self.person, roles, message, now: txn.now, send_time };
        if approval.approve(&ballot)? {
            let is_met = approval.state == ApprovalState::Approved;
            let reason = if is_met { Reason::Approved } else { Reason::AwaitingApproval };
            let given = Event { reason, ..events::about(&approval, EventKind::ApprovalGiven) };
            events.push(self.attributed(ballot.message, given));
        }
        Ok(Cast { approval, events, standing: None })
    }

    pub fn reject(
        &self,
        txn: &Txn,
        mut approval: Approval,
        message: String,
        send_time: Option<Time>,
    ) -> Result<Cast, Reason> {
        let roles = &self.roles_for(txn, &approval);
        let ballot = Ballot { person: &self.person, roles, message, now: txn.now, send_time };
        let is_news = approval.reject(&ballot)?;
        let event =
            is_news.then(|| self.attributed(ballot.message, events::about(&approval, EventKind::ApprovalRejected)));
        Ok(Cast { approval, events: event.into_iter().collect(), standing: None })
    }

    /// Lets what this person has approved stand, if they asked for that.
    pub fn let_stand(&self, txn: &Txn, mut cast: Cast, stand: Option<Stand>) -> Result<Cast, Reason> {
        let Some(Stand { duration, calls }) = stand else { return Ok(cast) };
        let roles = self.roles_for(txn, &cast.approval);
        cast.approval = self.without_outdated_offer(cast.approval);
        cast.standing = Some(cast.approval.stand(&self.person.subject, &roles, duration, calls, txn.now)?);
        Ok(cast)
    }

    /// An offer lapses with its rule. Only its own agent's sidecar can tell; elsewhere it would stand, and cover nothing.
    pub fn without_outdated_offer(&self, mut approval: Approval) -> Approval {
        if self.roles.serves_the_agent() && approval.key.agent == self.roles.agent {
            approval.offer.take_if(|offer| !self.policy.rules.remembers(&offer.scope.rule, &offer.scope.rule_digest));
        }
        approval
    }

    pub fn save(&self, txn: &mut Txn, Cast { approval, events, standing }: Cast) -> Result<Approval, StoreError> {
        let is_saved = !events.is_empty();
        events.into_iter().try_for_each(|event| txn.save(&approval, event))?;
        if let Some(standing) = standing {
            let standing = Standing { set_back: txn.clock_steps()?.set_back, ..standing };
            let event = events::about_standing(&standing, EventKind::StandingApprovalCreated);
            let event = self.attributed(wording::stands(&standing), event);
            let records = (!is_saved).then(|| Record::Approval(approval.clone()));
            txn.put(records.into_iter().chain([Record::Standing(standing)]), event)?;
        }
        if approval.stands
            && approval.state == ApprovalState::Rejected
            && let Some(standing) = txn.standing(&approval.id)?
        {
            stopping::end(txn, standing, &self.attributed("Its approval was rejected.".into(), Event::default()))?;
        }
        Ok(approval)
    }

    /// `approvals` are the one at fault, or the candidates. `conversation` is for the event, where there is not just one.
    pub fn refuse(
        &self,
        txn: &mut Txn,
        (reason, mut message): (Reason, String),
        mut approvals: Vec<Approval>,
        conversation: &str,
    ) -> Result<Recorded, StoreError> {
        let event = match &approvals[..] {
            [only] => events::about(only, EventKind::DecisionRefused),
            _ => Event {
                agent: self.roles.agent.clone(),
                conversation: conversation.to_owned(),
                ..Event::new(EventKind::DecisionRefused)
            },
        };
        // The event is read by the admins of one agent, who must not learn of another's calls from it.
        let is_one_agents = approvals.iter().all(|approval| approval.key.agent == event.agent);
        let audited = if is_one_agents { message.clone() } else { format!("{} calls were waiting.", approvals.len()) };
        txn.record(self.attributed(audited, Event { reason, ..event }));
        if approvals.iter().any(|approval| self.is_hidden(txn, approval)) {
            approvals.clear();
            message = wording::NOT_YOURS.into();
        }
        Ok(Recorded { outcome: Outcome::Refused, reason, ..Recorded::new(txn, message, approvals)? })
    }

    /// A frontend sees every approval, but passes a refusal on to the person, who may have no right to another agent's.
    fn is_hidden(&self, txn: &Txn, approval: &Approval) -> bool {
        let voter = self.voter(txn, approval);
        self.roles.is_shared
            && approval.key.agent != self.roles.agent
            && !(approval.concerns(&voter) || voter.role == Role::Admin)
    }

    /// The event, as this person's doing.
    pub fn attributed(&self, message: String, event: Event) -> Event {
        let actor = self.person.subject.to_string();
        let credential = self.credential.clone();
        Event { actor, credential, message, policy_version: self.policy.version.clone(), ..event }
    }

    /// A person's message enters the journal, and may quote the secret that they were shown.
    pub fn redacted(&self, txn: &Txn, approval: &Approval, message: &str) -> Result<String, StoreError> {
        let redactor = &self.policy.redactor;
        let mut secrets = Secrets::default();
        if approval.holds_secret && !message.is_empty() {
            let payload = txn.payload(approval)?;
            let own_redactor = Redactor::new(&[redactor.keys(), &payload.secret_keys].concat());
            secrets = own_redactor.secrets(&payload.args_json, payload.preview.map(Into::into).as_ref(), &[]);
            Redactor::add_masked(&payload.args_json, &payload.masked_args_json, &mut secrets);
        }
        Ok(redactor.text(message, &secrets))
    }
}
