//! The rest of a check: raise an approval, wait for it, or spend it.

use super::{Checked, Shown, events, wording};
use crate::{
    approval::{Approval, Code, Key, Payload, Standing},
    audit::Event,
    call::{Mode, Person},
    policy::{Approvals, Denial},
    proto::{EventKind, Reason, Verdict},
    store::{StoreError, Txn},
};

/// A call that has passed every step but approval.
pub struct Guarded {
    pub key: Key,
    pub payload: Payload,
    pub holds_secret: bool,
    pub requester: Person,
    pub approval_id: Option<String>,
    pub mode: Mode,
    pub terms: Approvals,
    /// The check's event, without its verdict.
    pub event: Event,
}

enum Outcome {
    Held,
    Approved,
    Denied(Denial),
}

type Settled = Result<(Outcome, Option<Shown>), StoreError>;

pub fn settle(txn: &mut Txn, call: &Guarded) -> Result<Checked, StoreError> {
    let (outcome, approval) = match &call.approval_id {
        Some(id) => resume(txn, call, id)?,
        None => find_or_raise(txn, call)?,
    };
    let mut event = call.event.clone();
    if let Some(shown) = &approval {
        event.approval_id.clone_from(&shown.approval.id);
    }
    let tool = &call.key.tool;
    let (answer, event) = match outcome {
        Outcome::Denied(denial) => Checked::deny(event, denial),
        Outcome::Held => {
            let message = wording::held(tool, approval.is_some());
            Checked::conclude(event, Verdict::ApprovalRequired, Reason::AwaitingApproval, message)
        }
        Outcome::Approved => {
            let verdict = if call.mode == Mode::Run { Verdict::Allow } else { Verdict::WouldAllow };
            Checked::conclude(event, verdict, Reason::Approved, wording::approved(tool, verdict))
        }
    };
    txn.record(event);
    Ok(Checked { approval, ..answer })
}

/// With an `approval_id`: that approval alone.
fn resume(txn: &mut Txn, call: &Guarded, id: &str) -> Settled {
    let Some(approval) = txn.approval(id)?.filter(|approval| approval.key.agent == call.key.agent) else {
        return Ok((Outcome::Denied(wording::approval_not_found()), None));
    };
    let differences = approval.key.differences(&call.key);
    if !differences.is_empty() {
        return Ok((Outcome::Denied(wording::mismatch(&differences)), Some(Shown::load(txn, approval)?)));
    }
    if call.mode == Mode::Prepare && approval.is_open() && !call.payload.resume_state.is_empty() {
        let payload = Payload { resume_state: call.payload.resume_state.clone(), ..txn.payload(id)? };
        txn.save_payload(id, &payload)?;
    }
    use_approval(txn, call, approval)
}

/// Without one: the latest approval with the call's key, or a new one.
fn find_or_raise(txn: &mut Txn, call: &Guarded) -> Settled {
    let still_decides = |latest: &Approval| match latest.standing(txn.now) {
        Standing::Waiting | Standing::Spendable => true,
        Standing::Closed(_) => latest.rejection().is_some_and(|vote| txn.now < vote.time + call.terms.rejected_for),
    };
    match txn.latest(&call.key)? {
        Some(latest) if still_decides(&latest) => use_approval(txn, call, latest),
        _ if txn.pending_count(&call.key)? >= call.terms.max_pending => {
            Ok((Outcome::Denied(wording::too_many_pending(call.terms.max_pending)), None))
        }
        _ if call.mode == Mode::Explain => Ok((Outcome::Held, None)),
        previous => raise(txn, call, previous.as_ref()),
    }
}

fn raise(txn: &mut Txn, call: &Guarded, previous: Option<&Approval>) -> Settled {
    let mut attempt = 0;
    let mut code = Code::random(attempt);
    while txn.with_code(&call.key.conversation, &code)?.is_some() {
        attempt += 1;
        code = Code::random(attempt);
    }
    let mut approval = Approval::raise(call.key.clone(), &call.requester, code, previous, call.terms, txn.now);
    approval.holds_secret = call.holds_secret;
    txn.save_payload(&approval.id, &call.payload)?;
    let event = Event { kind: EventKind::ApprovalRequested, approval_id: approval.id.clone(), ..call.event.clone() };
    txn.save(&approval, event)?;
    Ok((Outcome::Held, Some(Shown { approval, payload: call.payload.clone() })))
}

fn use_approval(txn: &mut Txn, call: &Guarded, approval: Approval) -> Settled {
    let mut shown = Shown::load(txn, approval)?;
    let approval = &mut shown.approval;
    let outcome = match approval.standing(txn.now) {
        Standing::Waiting => Outcome::Held,
        Standing::Closed(reason) => Outcome::Denied(wording::closed(reason, approval.rejection())),
        Standing::Spendable if call.mode != Mode::Run => Outcome::Approved,
        Standing::Spendable if approval.spend(txn.now) => {
            let decision_id = call.event.decision_id.clone();
            txn.save(approval, Event { decision_id, ..events::about(approval, EventKind::ApprovalUsed) })?;
            Outcome::Approved
        }
        Standing::Spendable => Outcome::Denied(wording::closed(Reason::ApprovalExpired, None)),
    };
    Ok((outcome, Some(shown)))
}
