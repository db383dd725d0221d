//! When the clock is set back, so are the deadlines of all that lets a call or a person through. What had expired
//! stays expired, and the rest keeps the time that it had left.

use sayso_core::time::Time;

use crate::{
    audit::Event,
    identity::{ConsoleToken, Grant},
    proto::EventKind,
    store::{Clock, Record, StoreError, Txn},
};

pub fn move_deadlines(txn: &mut Txn, clock: &Clock) -> Result<(), StoreError> {
    let Some(setback) = clock.setback() else { return Ok(()) };
    if txn.last_setback()?.is_some_and(|moved| setback.is_answered_by(moved, txn.now)) {
        clock.clear_setback();
        return Ok(());
    }
    let now = txn.now;
    let moved = |deadline: Time| (deadline - setback.span).max(deadline.min(now));
    let mut records = Vec::new();
    for approval in txn.approvals(true, "") {
        let mut approval = approval?;
        approval.move_deadline(moved(approval.expire_time));
        records.push(Record::Approval(approval));
    }
    for grant in txn.grants_expiring_after(now)?.into_iter().filter(|grant| !grant.is_spent()) {
        records.push(Record::Grant(Grant { expire_time: moved(grant.expire_time), ..grant }));
    }
    for pass in txn.console_tokens()?.into_iter().filter(|pass| pass.holds(now)) {
        records.push(Record::ConsoleToken(ConsoleToken { expire_time: moved(pass.expire_time), ..pass }));
    }
    let event = |message: String| Event { message, ..Event::new(EventKind::Checkpoint) };
    txn.put_unjournaled(
        Record::Setback { time: now },
        event(format!("the clock was set back by {} seconds", setback.span.num_seconds())),
    )?;
    if records.is_empty() {
        return Ok(());
    }
    let message = format!("the deadlines of {} approvals, grants and sessions were moved with it", records.len());
    txn.put(records, event(message))
}
