//! Handing each conversation's answers to one host at a time.

use sayso_core::{
    approval::{Approval, Claim},
    call::limits,
    time::Span,
};

use super::{Error, FullApproval, Gate};
use crate::{
    audit::Event,
    proto::EventKind,
    store::{Record, StoreError, Txn},
};

pub struct Wanted {
    pub conversation_prefix: String,
    pub lease: Span,
    pub all_answered: bool,
}

impl Gate {
    pub async fn claim(&self, wanted: Wanted) -> Result<Option<(Claim, Vec<FullApproval>)>, Error> {
        let agent = self.agent.clone();
        let claimed = self.store.transact(move |txn| {
            txn.end_leases()?;
            let offered = txn.offered(&agent, &wanted.conversation_prefix, wanted.all_answered)?;
            let Some(conversation) = offered else { return Ok(None) };
            let mut answers = Vec::new();
            let mut size = 0;
            for approval in txn.answered(&agent, &conversation) {
                let shown = FullApproval::load(txn, approval?)?;
                size += shown.wire_size();
                if !answers.is_empty() && (size > limits::RESPONSE || answers.len() == limits::LIST.0) {
                    break;
                }
                answers.push(shown);
            }
            let ids = answers.iter().map(|shown| shown.approval.id.clone()).collect();
            let claim = Claim::new(&agent, &conversation, ids, txn.now + wanted.lease);
            txn.put([Record::Claim(claim.clone())], about(&claim, EventKind::AnswersClaimed, "claimed"))?;
            Ok(Some((claim, answers)))
        });
        Ok(claimed.await?)
    }

    pub async fn renew_claim(&self, id: String, lease: Span) -> Result<(), Error> {
        self.with_claim(id, move |txn, claim| {
            let event = about(&claim, EventKind::AnswersClaimed, "renewed");
            txn.put([Record::Claim(Claim { expire_time: txn.now + lease, ..claim })], event)
        })
        .await
    }

    pub async fn finish_claim(&self, id: String) -> Result<(), Error> {
        self.with_claim(id, |txn, mut claim| {
            let event = about(&claim, EventKind::ClaimFinished, "resumed");
            let mut records = Vec::new();
            for id in std::mem::take(&mut claim.approval_ids) {
                if let Some(mut approval) = txn.approval(&id)?.filter(Approval::awaits_host) {
                    approval.mark_resumed();
                    records.push(Record::Approval(approval));
                }
            }
            txn.put(records.into_iter().chain([Record::Claim(claim)]), event)
        })
        .await
    }

    async fn with_claim(
        &self,
        id: String,
        work: impl Fn(&mut Txn, Claim) -> Result<(), StoreError> + Send + 'static,
    ) -> Result<(), Error> {
        let agent = self.agent.clone();
        let done = self.store.transact(move |txn| {
            let is_this = |claim: &Claim| claim.id == id && claim.agent == agent && !claim.approval_ids.is_empty();
            txn.claim(Claim::slot_of(&id))?.filter(is_this).map(|claim| work(txn, claim)).transpose()
        });
        done.await?.ok_or(Error::Precondition("that claim is finished, or another host has taken it over"))
    }
}

fn about(claim: &Claim, kind: EventKind, did: &str) -> Event {
    let approval_id = if let [only] = &claim.approval_ids[..] { only.clone() } else { String::new() };
    let message = format!("{did} {}", claim.approval_ids.join(", "));
    Event {
        agent: claim.agent.clone(),
        conversation: claim.conversation.clone(),
        approval_id,
        message,
        ..Event::new(kind)
    }
}
