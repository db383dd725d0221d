//! RecordApproval: one person's answer, applied whole or not at all.

use sayso_core::{
    approval::{Approval, Code, Meaning, Standing, Status},
    call::Person,
    reason::Reason,
    time::{Span, Time},
};

use super::{Error, FullApproval, Gate, answerer::Answerer, stopping, wording};
use crate::{
    audit::Event,
    identity::Caller,
    proto::Outcome,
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
    pub stand: Option<Stand>,
}

/// How long an approval is to stand, and for how many calls, if fewer than are offered.
#[derive(Clone, Copy)]
pub struct Stand {
    pub duration: Span,
    pub calls: Option<u32>,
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
    /// With the standing approvals that are to end.
    Votes(Vec<Vote<'a>>, Vec<Standing>),
    /// With the approval at fault, or the candidates.
    Refused(Reason, Vec<Approval>),
    NotADecision,
}

struct Vote<'a> {
    approval: Approval,
    approves: bool,
    message: &'a str,
    stand: Option<Stand>,
}

struct Request {
    answer: Answer,
    by: Answerer,
}

impl Gate {
    pub async fn record(&self, caller: &Caller, person: Person, answer: Answer) -> Result<Recorded, Error> {
        // Most chat is no decision, and needs no store.
        if matches!(&answer, Answer::Reply { text, .. } if Meaning::of(text) == Meaning::Other) {
            return Ok(Recorded::not_a_decision());
        }
        let request = Request { answer, by: self.answerer(caller, person) };
        Ok(self.store.transact(move |txn| request.apply(txn)).await?)
    }
}

impl Recorded {
    pub(super) fn new(txn: &Txn, message: String, approvals: Vec<Approval>) -> Result<Self, StoreError> {
        let approvals = FullApproval::load_all(txn, approvals)?;
        Ok(Self {
            outcome: Outcome::Recorded,
            reason: Reason::Unspecified,
            message,
            approvals,
            forward_to_agent: false,
        })
    }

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
            Intent::Votes(votes, to_end) => self.vote(txn, votes, to_end),
        }
    }

    fn intent(&self, txn: &Txn) -> Result<Intent<'_>, StoreError> {
        match &self.answer {
            Answer::Decisions(decisions) => {
                let mut votes = Vec::new();
                let mut to_end = Vec::new();
                for Decision { approval_id, approves, message, stand } in decisions {
                    let Some(approval) =
                        txn.approval(approval_id)?.filter(|one| self.by.viewer.sees(one, txn.agent_roles()))
                    else {
                        return Ok(Intent::Refused(Reason::ApprovalNotFound, Vec::new()));
                    };
                    // Once its own call is over, only what stands of it can still be rejected.
                    let is_over = !approves && approval.must_be_open(txn.now).is_err();
                    match self.own_standing_of(txn, &approval)?.filter(|_| is_over) {
                        Some(standing) => to_end.push(standing),
                        None => votes.push(Vote { approval, approves: *approves, message, stand: *stand }),
                    }
                }
                Ok(Intent::Votes(votes, to_end))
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
                let standing = self.own_standing(txn, conversation)?;
                Ok(self
                    .rejecting(txn, reached, standing, message)
                    .unwrap_or(Intent::Refused(Reason::NothingPending, Vec::new())))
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
                    let (mut reached, mut standing) = match named {
                        Some(approval) => {
                            let standing = self.own_standing_of(txn, &approval)?;
                            (vec![approval], Vec::from_iter(standing))
                        }
                        None => (txn.in_conversation(conversation, txn.now)?, self.own_standing(txn, conversation)?),
                    };
                    // The chat's clock may be behind, so it is the call that must have come before the reply, not the vote.
                    standing.retain(|one| one.raise_time < *send_time);
                    reached.retain(|approval| approval.create_time < *send_time);
                    Ok(self.rejecting(txn, reached, standing, text.trim()).unwrap_or(Intent::NotADecision))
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
            recent.into_iter().partition(|approval| approval.may_approve(&self.by.voter(txn, approval)).is_ok());
        match &candidates[..] {
            [] => {
                others.retain(|approval| self.by.viewer.sees(approval, txn.agent_roles()));
                others.truncate(1);
                let why_not =
                    others.first().and_then(|approval| approval.may_approve(&self.by.voter(txn, approval)).err());
                Intent::Refused(why_not.unwrap_or(Reason::NothingPending), others)
            }
            [only] if shown.is_some_and(|ids| !ids.contains(&only.id)) => Intent::Refused(Reason::NotShown, candidates),
            [_] => Intent::Votes(
                vec![Vote { approval: candidates.remove(0), approves: true, message: "", stand: None }],
                Vec::new(),
            ),
            _ => Intent::Refused(Reason::AmbiguousReply, candidates),
        }
    }

    /// `None` where there is nothing of this person's to reject or to end.
    fn rejecting<'a>(
        &self,
        txn: &Txn,
        reached: Vec<Approval>,
        standing: Vec<Standing>,
        message: &'a str,
    ) -> Option<Intent<'a>> {
        let is_open = |approval: &Approval| !matches!(approval.status(txn.now), Status::Closed(_));
        let own = reached
            .into_iter()
            .filter(|approval| is_open(approval) && approval.concerns(&self.by.voter(txn, approval)));
        let votes: Vec<_> = own.map(|approval| Vote { approval, approves: false, message, stand: None }).collect();
        (!votes.is_empty() || !standing.is_empty()).then_some(Intent::Votes(votes, standing))
    }

    /// Those of a conversation that this person gave or that serve them.
    fn own_standing(&self, txn: &Txn, conversation: &str) -> Result<Vec<Standing>, StoreError> {
        let mut own = Vec::new();
        for one in txn.standing_in(conversation) {
            let one = one?;
            if one.concerns(&self.by.person.subject) && stopping::still_matters(txn, &one)? {
                own.push(one);
            }
        }
        Ok(own)
    }

    fn own_standing_of(&self, txn: &Txn, approval: &Approval) -> Result<Option<Standing>, StoreError> {
        let own = if approval.stands { self.own_standing(txn, &approval.key.conversation)? } else { Vec::new() };
        Ok(own.into_iter().find(|one| one.id == approval.id))
    }

    fn vote(&self, txn: &mut Txn, votes: Vec<Vote<'_>>, to_end: Vec<Standing>) -> Result<Recorded, StoreError> {
        let send_time = match self.answer {
            Answer::Reply { send_time, .. } => Some(send_time),
            _ => None,
        };
        let forward_to_agent = send_time.is_some() && votes.iter().all(|vote| !vote.approves);
        txn.prefetch(votes.iter().map(|vote| &vote.approval))?;
        let mut casts = Vec::new();
        for Vote { approval, approves, message, stand } in votes {
            let message = self.by.redacted(txn, &approval, message)?;
            let cast = match approves {
                true => self.by.approve(txn, approval.clone(), message, send_time),
                false => self.by.reject(txn, approval.clone(), message, send_time),
            };
            match cast.and_then(|cast| self.by.let_stand(txn, cast, stand)) {
                Ok(cast) => casts.push(cast),
                Err(reason) => return self.refuse(txn, reason, vec![self.by.without_outdated_offer(approval)]),
            }
        }
        let mut sentences = Vec::from_iter(match &casts[..] {
            [] => None,
            [one] => Some(wording::recorded(&one.approval, &self.by.roles_for(txn, &one.approval))),
            all => Some(format!("Recorded your answer on {} calls.", all.len())),
        });
        sentences.extend(casts.iter().filter_map(|cast| cast.standing.as_ref()).map(wording::stands));
        let mut ended = 0;
        for one in to_end {
            ended +=
                usize::from(stopping::end(txn, one, &self.by.attributed("It was stopped.".into(), Event::default()))?);
        }
        sentences.extend((ended > 0 || sentences.is_empty()).then(|| wording::ended(ended)));
        let approvals = casts.into_iter().map(|cast| self.by.save(txn, cast)).collect::<Result<_, _>>()?;
        Ok(Recorded { forward_to_agent, ..Recorded::new(txn, sentences.join(" "), approvals)? })
    }

    fn refuse(&self, txn: &mut Txn, reason: Reason, approvals: Vec<Approval>) -> Result<Recorded, StoreError> {
        let message = match reason {
            Reason::AmbiguousReply => wording::ambiguous(&approvals),
            _ => wording::refused(reason, approvals.first()),
        };
        let conversation = match &self.answer {
            Answer::Reply { conversation, .. } | Answer::RejectAll { conversation, .. } => conversation,
            Answer::Decisions(_) => "",
        };
        let forward_to_agent = reason == Reason::NothingPending && matches!(self.answer, Answer::Reply { .. });
        Ok(Recorded { forward_to_agent, ..self.by.refuse(txn, (reason, message), approvals, conversation)? })
    }
}
