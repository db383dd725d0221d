//! RecordApproval: one person's answer, applied whole or not at all.

use std::sync::Arc;

use sayso_core::{
    approval::{Approval, Ballot, Code, Meaning, Status, Voter},
    call::{Person, Redactor, Role, Secrets},
    policy::Policy,
    reason::Reason,
    time::{Span, Time},
};

use super::{Error, FullApproval, Gate, Viewer, events, roles::RoleLookup, wording};
use crate::{
    audit::Event,
    identity::Caller,
    proto::{EventKind, Outcome},
    store::{StoreError, Txn},
};

pub enum Answer {
    Decisions(Vec<Decision>),
    Reply { conversation: String, text: String, send_time: Time, shown: Option<Vec<String>> },
    RejectAll { conversation: String, agent_path: Vec<String>, message: String },
}

pub struct Decision {
    pub approval_id: String,
    pub approves: bool,
    pub message: String,
}

pub struct Recorded {
    pub outcome: Outcome,
    pub reason: Reason,
    pub message: String,
    pub approvals: Vec<FullApproval>,
    pub forward_to_agent: bool,
}

/// What an answer comes to, before anything is changed.
enum Intent<'a> {
    /// Each approval, whether to approve it, and with what message.
    Votes(Vec<(Approval, bool, &'a str)>),
    /// With the approval at fault, or the candidates.
    Refused(Reason, Vec<Approval>),
    NotADecision,
}

struct Request {
    answer: Answer,
    person: Person,
    viewer: Viewer,
    credential: String,
    roles: RoleLookup,
    policy: Arc<Policy>,
}

impl Gate {
    pub async fn record(&self, caller: &Caller, person: Person, answer: Answer) -> Result<Recorded, Error> {
        // Most chat is no decision, and needs no store.
        if matches!(&answer, Answer::Reply { text, .. } if Meaning::of(text) == Meaning::Other) {
            return Ok(Recorded::not_a_decision());
        }
        let request = Request {
            answer,
            person,
            viewer: self.viewer(caller),
            credential: caller.credential.clone(),
            roles: self.roles.clone(),
            policy: self.policy.load_full(),
        };
        Ok(self.store.transact(move |txn| request.apply(txn)).await?)
    }
}

impl Recorded {
    fn not_a_decision() -> Self {
        let message = String::new();
        let approvals = Vec::new();
        Self { outcome: Outcome::NotADecision, reason: Reason::Unspecified, message, approvals, forward_to_agent: true }
    }
}

impl Request {
    fn apply(&self, txn: &mut Txn) -> Result<Recorded, StoreError> {
        match self.intent(txn)? {
            Intent::NotADecision => Ok(Recorded::not_a_decision()),
            Intent::Refused(reason, approvals) => self.refuse(txn, reason, approvals),
            Intent::Votes(votes) => self.vote(txn, votes),
        }
    }

    /// The person, with the role that this approval's own agent gives them.
    fn voter(&self, txn: &Txn, approval: &Approval) -> Voter {
        self.roles.voter(&self.person, approval, txn.agent_roles())
    }

    /// A frontend sees every approval, but passes a refusal on to the person, who may have no right to another agent's.
    fn is_hidden(&self, txn: &Txn, approval: &Approval) -> bool {
        let voter = self.voter(txn, approval);
        self.roles.is_shared
            && approval.key.agent != self.roles.agent
            && !(approval.concerns(&voter) || voter.role == Role::Admin)
    }

    fn intent(&self, txn: &Txn) -> Result<Intent<'_>, StoreError> {
        match &self.answer {
            Answer::Decisions(decisions) => {
                let mut votes = Vec::new();
                for Decision { approval_id, approves, message } in decisions {
                    let Some(approval) =
                        txn.approval(approval_id)?.filter(|one| self.viewer.sees(one, txn.agent_roles()))
                    else {
                        return Ok(Intent::Refused(Reason::ApprovalNotFound, Vec::new()));
                    };
                    votes.push((approval, *approves, message.as_str()));
                }
                Ok(Intent::Votes(votes))
            }
            Answer::RejectAll { conversation, agent_path, message } => {
                let mut reached = Vec::new();
                let open = txn.in_conversation(conversation, txn.now)?;
                txn.prefetch(&open)?;
                for approval in open {
                    let path = || txn.payload(&approval).map(|payload| payload.context.unwrap_or_default().agent_path);
                    if agent_path.is_empty() || path()?.starts_with(agent_path) {
                        reached.push(approval);
                    }
                }
                Ok(self.rejecting(txn, reached, message).unwrap_or(Intent::Refused(Reason::NothingPending, Vec::new())))
            }
            Answer::Reply { conversation, text, send_time, shown } => match Meaning::of(text) {
                Meaning::Other => Ok(Intent::NotADecision),
                Meaning::Approve(code) => {
                    let recent = txn.in_conversation(conversation, *send_time)?;
                    Ok(self.approving(txn, recent, code.as_ref(), *send_time, shown.as_deref()))
                }
                Meaning::Reject(code) => {
                    // A code that names nothing here is only part of the text, and a "no" still stops all.
                    let named = code.map(|code| txn.with_code(conversation, &code)).transpose()?.flatten();
                    let mut reached = match named {
                        Some(approval) => vec![approval],
                        None => txn.in_conversation(conversation, txn.now)?,
                    };
                    reached.retain(|approval| approval.create_time < *send_time);
                    Ok(self.rejecting(txn, reached, text.trim()).unwrap_or(Intent::NotADecision))
                }
            },
        }
    }

    /// The candidates are those that were pending when the reply was sent, whatever they are now.
    fn approving(
        &self,
        txn: &Txn,
        mut recent: Vec<Approval>,
        code: Option<&Code>,
        sent: Time,
        shown: Option<&[String]>,
    ) -> Intent<'_> {
        // Some of an older reply's candidates may have been forgotten, so its meaning is unknown.
        let is_fresh = sent > txn.now - Approval::KEPT_FOR;
        recent.retain(|one| is_fresh && one.was_pending_at(sent) && code.is_none_or(|code| *code == one.code));
        let (mut candidates, mut others): (Vec<_>, Vec<_>) =
            recent.into_iter().partition(|approval| approval.may_approve(&self.voter(txn, approval)).is_ok());
        match &candidates[..] {
            [] => {
                others.retain(|approval| self.viewer.sees(approval, txn.agent_roles()));
                others.truncate(1);
                let why_not =
                    others.first().and_then(|approval| approval.may_approve(&self.voter(txn, approval)).err());
                Intent::Refused(why_not.unwrap_or(Reason::NothingPending), others)
            }
            [only] if shown.is_some_and(|ids| !ids.contains(&only.id)) => Intent::Refused(Reason::NotShown, candidates),
            [_] => Intent::Votes(vec![(candidates.remove(0), true, "")]),
            _ => Intent::Refused(Reason::AmbiguousReply, candidates),
        }
    }

    fn rejecting<'a>(&self, txn: &Txn, reached: Vec<Approval>, message: &'a str) -> Option<Intent<'a>> {
        let is_open = |approval: &Approval| !matches!(approval.status(txn.now), Status::Closed(_));
        let own =
            reached.into_iter().filter(|approval| is_open(approval) && approval.concerns(&self.voter(txn, approval)));
        let votes: Vec<_> = own.map(|approval| (approval, false, message)).collect();
        (!votes.is_empty()).then_some(Intent::Votes(votes))
    }

    fn vote(&self, txn: &mut Txn, votes: Vec<(Approval, bool, &str)>) -> Result<Recorded, StoreError> {
        let send_time = match self.answer {
            Answer::Reply { send_time, .. } => Some(send_time),
            _ => None,
        };
        let forward_to_agent = send_time.is_some() && votes.iter().any(|(_, approves, _)| !approves);
        txn.prefetch(votes.iter().map(|(approval, ..)| approval))?;
        let mut cast = Vec::new();
        for (mut approval, approves, message) in votes {
            let message = self.redacted(txn, &approval, message)?;
            let before = approval.clone();
            let mut events = Vec::new();
            let mut groups = Vec::new();
            if let Some(roles) = self.roles.roles(&approval.key.agent, txn.agent_roles()) {
                groups = roles.known_groups(&self.person);
                // A vote that no longer counts must not help this one to complete the quorum.
                if approves && approval.status(txn.now) == Status::Waiting {
                    let lost = approval.recount(&roles, Span::zero(), txn.now);
                    events.extend(lost.iter().map(|vote| events::vote_withdrawn(&approval, vote)));
                }
            }
            let voter = self.voter(txn, &approval);
            let ballot = Ballot { voter: &voter, groups, message: message.clone(), now: txn.now, send_time };
            let (changed, kind) = match approves {
                true => (approval.approve(ballot), EventKind::ApprovalGiven),
                false => (approval.reject(ballot), EventKind::ApprovalRejected),
            };
            match changed {
                Err(reason) => return self.refuse(txn, reason, vec![before]),
                Ok(changed) => events.extend(changed.then(|| self.attributed(message, events::about(&approval, kind)))),
            }
            cast.push((events, approval));
        }
        let mut approvals = Vec::new();
        for (events, approval) in cast {
            events.into_iter().try_for_each(|event| txn.save(&approval, event))?;
            approvals.push(approval);
        }
        let message = wording::recorded(&approvals);
        let approvals = FullApproval::load_all(txn, approvals)?;
        Ok(Recorded { outcome: Outcome::Recorded, reason: Reason::Unspecified, message, approvals, forward_to_agent })
    }

    fn refuse(&self, txn: &mut Txn, reason: Reason, mut approvals: Vec<Approval>) -> Result<Recorded, StoreError> {
        let mut message = match reason {
            Reason::AmbiguousReply => wording::ambiguous(&approvals),
            _ => wording::refused(reason, approvals.first()),
        };
        let event = match (&approvals[..], &self.answer) {
            ([only], _) => events::about(only, EventKind::DecisionRefused),
            (_, answer) => {
                let conversation = match answer {
                    Answer::Reply { conversation, .. } | Answer::RejectAll { conversation, .. } => conversation.clone(),
                    Answer::Decisions(_) => String::new(),
                };
                Event { agent: self.roles.agent.clone(), conversation, ..Event::new(EventKind::DecisionRefused) }
            }
        };
        // The event is read by the admins of one agent, who must not learn of another's calls from it.
        let is_one_agents = approvals.iter().all(|approval| approval.key.agent == event.agent);
        let audited = if is_one_agents { message.clone() } else { format!("{} calls were waiting.", approvals.len()) };
        txn.record(self.attributed(audited, Event { reason, ..event }));
        if approvals.iter().any(|approval| self.is_hidden(txn, approval)) {
            approvals.clear();
            message = wording::NOT_YOURS.into();
        }
        let forward_to_agent = reason == Reason::NothingPending && matches!(self.answer, Answer::Reply { .. });
        Ok(Recorded {
            outcome: Outcome::Refused,
            reason,
            message,
            approvals: FullApproval::load_all(txn, approvals)?,
            forward_to_agent,
        })
    }

    /// The event, as this person's doing.
    fn attributed(&self, message: String, event: Event) -> Event {
        let actor = self.person.subject.to_string();
        let credential = self.credential.clone();
        Event { actor, credential, message, policy_version: self.policy.version.clone(), ..event }
    }

    /// A person's message enters the journal, and may quote the secret that they were shown.
    fn redacted(&self, txn: &Txn, approval: &Approval, message: &str) -> Result<String, StoreError> {
        let redactor = &self.policy.redactor;
        let mut secrets = Secrets::default();
        if approval.holds_secret && !message.is_empty() {
            let payload = txn.payload(approval)?;
            let own_redactor = Redactor::new(&[redactor.keys(), &payload.secret_keys].concat());
            secrets = own_redactor.secrets(&payload.args_json, payload.preview.map(Into::into).as_ref(), &[]);
        }
        Ok(redactor.text(message, &secrets))
    }
}
