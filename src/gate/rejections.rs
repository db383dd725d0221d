//! A rejection holds for `approvals.rejected_for`, and past that until the agent has been told of it.

use sayso_core::{
    approval::{Approval, Status},
    call::Mode,
    policy::Approvals,
    reason::Reason,
    time::Span,
};

use crate::store::{Record, StoreError, Txn};

/// A host that prepares a call may check it again before it tells the model, or may not.
const PREPARED_FOR: Span = Span::seconds(10);

/// Whether the latest approval of a call still gives the answer to it.
pub fn still_decides(txn: &Txn, latest: &Approval, terms: Approvals) -> Result<bool, StoreError> {
    if !matches!(latest.status(txn.now), Status::Closed(_)) {
        return Ok(true);
    }
    let Some(vote) = latest.rejection() else { return Ok(false) };
    let is_told = latest.resumed || txn.rejection_told(&latest.id)?.is_some_and(|time| time <= txn.now);
    // Nothing waits on a proposal, whose call is denied whatever people say.
    Ok(txn.now < vote.time + terms.rejected_for || !(is_told || latest.key.proposal))
}

/// The record that the agent has been told of a rejection, if this denial is the first to tell it.
pub fn told(txn: &Txn, mode: Mode, approval: &Approval, reason: Reason) -> Result<Option<Record>, StoreError> {
    let time = match mode {
        _ if !matches!(reason, Reason::ApprovalRejected | Reason::ApprovalChanged) => return Ok(None),
        Mode::Explain => return Ok(None),
        Mode::Prepare => txn.now + PREPARED_FOR,
        Mode::Run => txn.now,
    };
    let is_news = txn.rejection_told(&approval.id)?.is_none_or(|known| time < known);
    Ok(is_news.then(|| Record::RejectionTold { approval_id: approval.id.clone(), time }))
}
