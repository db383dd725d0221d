//! The transaction of a guarded call: it raises an approval, finds one waiting, or spends one, within the limits.
//!
//! `use_approval` is the one place where an approval is spent. It reads the approval and saves it as used in the same
//! transaction, and the authority commits that only if the state is still the one that was read.

use std::sync::{Arc, OnceLock};

use prost::Message;
use sayso_core::{
    approval::{Approval, Code, Key, Status},
    call::Mode,
    policy::{Approvals, Denial, Freeze, Guard, Handling, Target},
    reason::Reason,
    time::Span,
};

use super::{FullApproval, events, grants, raise_budget::RaiseBudget, roles::RoleLookup, wording};
use crate::{
    audit::Event,
    identity::{Circumstances, SigningKey},
    proto::{EventKind, Verdict},
    store::{Decided, Payload, Record, StoreError, Txn},
};

/// A call that has passed every step that needs no store.
pub struct Guarded {
    pub guard: Box<Guard>,
    pub key: Key,
    pub payload: Payload,
    pub holds_secret: bool,
    /// In any part of the request, even its justification.
    pub came_with_secret: bool,
    pub circumstances: Circumstances,
    pub approval_id: Option<String>,
    pub mode: Mode,
    pub terms: Approvals,
    pub signing_key: Arc<SigningKey>,
    pub roles: RoleLookup,
    pub raise_budget: Arc<RaiseBudget>,
    /// What the budget said. It is asked once, however often the transaction runs.
    pub room: OnceLock<Result<(), Span>>,
    /// The check's event, without its verdict. Its message is the reason that people are shown.
    pub event: Event,
}

/// What the answer to a guarded call has besides its verdict.
#[derive(Default)]
pub struct Attachments {
    pub approval: Option<Box<FullApproval>>,
    pub grant: String,
    pub retry_after: Option<Span>,
}

enum Outcome {
    Held,
    Allowed(Reason),
    Denied(Denial),
    /// With the time until there is room.
    Limited(Denial, Span),
}

type Settled = Result<(Outcome, Option<FullApproval>), StoreError>;

pub fn decide(txn: &mut Txn, call: &Guarded) -> Result<Decided<Attachments>, StoreError> {
    if call.mode != Mode::Explain {
        call.roles.publish_for_a_call(txn)?;
    }
    let (outcome, approval) = outcome(txn, call)?;
    let mut event = Event { rule: call.guard.rule.clone(), ..call.event.clone() };
    if let Some(shown) = &approval {
        event.approval_id.clone_from(&shown.approval.id);
    }
    let mut attachments = Attachments { approval: approval.map(Box::new), ..Attachments::default() };
    let mut records = Vec::new();
    let event = match outcome {
        Outcome::Denied(denial) => events::denied(event, denial),
        Outcome::Limited(denial, wait) => {
            attachments.retry_after = Some(wait);
            events::denied(event, denial)
        }
        Outcome::Held => events::concluded(event, Verdict::ApprovalRequired, Reason::AwaitingApproval),
        Outcome::Allowed(reason) if call.mode != Mode::Run => events::concluded(event, Verdict::WouldAllow, reason),
        Outcome::Allowed(reason) => {
            let approval = attachments.approval.as_ref().map(|shown| &shown.approval);
            let (grant, record) = grants::issue(txn, call, approval)?;
            attachments.grant = grant;
            records.push(record);
            for limit in &call.guard.limits {
                records.push(Record::CountedCall(limit.counted_call(&event.decision_id, txn.steady)));
            }
            events::concluded(event, Verdict::Allow, reason)
        }
    };
    Ok(Decided { event, records, rest: attachments })
}

fn outcome(txn: &mut Txn, call: &Guarded) -> Settled {
    // The freezes in memory, which the policy saw, may lag behind the authority's.
    let Key { agent, requester, tool, level, .. } = &call.key;
    if let Err(denial) = (Target { agent, requester: Some(requester), tool, level: *level })
        .passes(&Freeze::in_force(txn.freezes(), txn.steady))
    {
        return Ok((Outcome::Denied(denial), None));
    }
    let (outcome, approval) = match (&call.approval_id, &call.guard.handling) {
        (Some(id), _) => resume(txn, call, id)?,
        (None, Handling::Unattended) => (limited(txn, call)?.unwrap_or(Outcome::Allowed(Reason::Unattended)), None),
        (None, _) => find_or_raise(txn, call)?,
    };
    Ok(match &call.guard.handling {
        Handling::Proposal(denial) => (Outcome::Denied(denial.clone()), approval),
        _ => (outcome, approval),
    })
}

/// Of the limits that are full, the one with the longest wait.
fn limited(txn: &Txn, call: &Guarded) -> Result<Option<Outcome>, StoreError> {
    let mut full = Vec::new();
    for limit in &call.guard.limits {
        let oldest = txn.nth_newest_call(&limit.window, limit.calls)?;
        full.extend(oldest.and_then(|then| limit.wait(then, txn.steady)).map(|wait| (limit, wait)));
    }
    Ok(full.into_iter().max_by_key(|(_, wait)| *wait).map(|(limit, wait)| Outcome::Limited(limit.denial.clone(), wait)))
}

/// With an `approval_id`: that approval alone.
fn resume(txn: &mut Txn, call: &Guarded, id: &str) -> Settled {
    let Some(approval) = txn.approval(id)?.filter(|approval| approval.key.agent == call.key.agent) else {
        return Ok((Outcome::Denied(wording::approval_not_found()), None));
    };
    let differences = approval.key.differences(&call.key);
    if !differences.is_empty() {
        return Ok((Outcome::Denied(wording::mismatch(&differences)), Some(FullApproval::load(txn, approval)?)));
    }
    if call.mode == Mode::Prepare && approval.is_open() && !call.payload.resume_state.is_empty() {
        if let Some(limited) = charge(txn, call, call.payload.resume_state.len()) {
            return Ok((limited, Some(FullApproval::load(txn, approval)?)));
        }
        let payload = Payload { resume_state: call.payload.resume_state.clone(), ..txn.payload(&approval)? };
        txn.save_payload(&approval, &payload)?;
    }
    use_approval(txn, call, approval)
}

/// Without one: the latest approval with the call's key, or a new one.
fn find_or_raise(txn: &mut Txn, call: &Guarded) -> Settled {
    let still_decides = |latest: &Approval| match latest.status(txn.now) {
        Status::Waiting | Status::Spendable => true,
        Status::Closed(_) => latest.rejection().is_some_and(|vote| txn.now < vote.time + call.terms.rejected_for),
    };
    match txn.latest(&call.key)? {
        Some(latest) if still_decides(&latest) => use_approval(txn, call, latest),
        _ if let Some(limited) = limited(txn, call)? => Ok((limited, None)),
        _ if txn.pending_count(&call.key)? >= call.terms.max_pending => {
            Ok((Outcome::Denied(wording::too_many_pending(call.terms.max_pending)), None))
        }
        _ if call.mode == Mode::Explain => Ok((Outcome::Held, None)),
        previous => raise(txn, call, previous.as_ref()),
    }
}

/// Counts what a call is about to store against `approvals.max_raised`. `None` if there is room.
fn charge(txn: &Txn, call: &Guarded, bytes: usize) -> Option<Outcome> {
    let room = call.room.get_or_init(|| call.raise_budget.take(bytes, call.terms.max_raised, txn.now));
    room.err().map(|wait| Outcome::Limited(wording::too_much_raised(), wait))
}

fn raise(txn: &mut Txn, call: &Guarded, previous: Option<&Approval>) -> Settled {
    if let Some(limited) = charge(txn, call, call.payload.encoded_len()) {
        return Ok((limited, None));
    }
    let mut attempt = 0;
    let mut code = Code::random(attempt);
    while txn.with_code(&call.key.conversation, &code)?.is_some() {
        attempt += 1;
        code = Code::random(attempt);
    }
    let mut approval = Approval::raise(call.key.clone(), &call.guard.requester, code, previous, call.terms, txn.now);
    approval.holds_secret = call.holds_secret;
    txn.save_payload(&approval, &call.payload)?;
    let event = Event {
        kind: EventKind::ApprovalRequested,
        approval_id: approval.id.clone(),
        rule: call.guard.rule.clone(),
        ..call.event.clone()
    };
    txn.save(&approval, event)?;
    Ok((Outcome::Held, Some(FullApproval { approval, payload: call.payload.clone() })))
}

fn use_approval(txn: &mut Txn, call: &Guarded, approval: Approval) -> Settled {
    let mut shown = FullApproval::load(txn, approval)?;
    let approval = &mut shown.approval;
    let lost = approval.recount(&call.roles.policy.load().roles, call.terms.pending_for, txn.now);
    if call.mode != Mode::Explain {
        lost.iter().try_for_each(|vote| txn.save(approval, events::vote_withdrawn(approval, vote)))?;
    }
    let outcome = match approval.status(txn.now) {
        Status::Waiting => Outcome::Held,
        Status::Closed(reason) => Outcome::Denied(wording::closed(reason, approval.rejection())),
        Status::Spendable if let Some(limited) = limited(txn, call)? => limited,
        Status::Spendable if call.mode != Mode::Run => Outcome::Allowed(Reason::Approved),
        Status::Spendable if approval.spend(txn.now) => {
            let decision_id = call.event.decision_id.clone();
            txn.save(approval, Event { decision_id, ..events::about(approval, EventKind::ApprovalUsed) })?;
            Outcome::Allowed(Reason::Approved)
        }
        // `spend` also refuses a proposal, and an approval whose hashes were lost.
        Status::Spendable => Outcome::Denied(wording::closed(Reason::ApprovalExpired, None)),
    };
    Ok((outcome, Some(shown)))
}
