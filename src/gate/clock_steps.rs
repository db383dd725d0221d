//! Writes down the jumps of the authority's clock, so that every sidecar allows for them alike.
//!
//! When the clock is set back, so are the deadlines of all that lets a call or a person through. What had expired stays
//! expired, and the rest keeps the time that it had left. Open approvals are indexed by their deadlines, and so are
//! rewritten. Grants, standing approvals and console tokens remember the total of the steps before them instead.

use std::ops::ControlFlow;

use sayso_core::time::Span;

use crate::{
    audit::Event,
    proto::EventKind,
    store::{Clock, ClockSteps, Record, StoreError, Txn, View},
};

/// How many approvals one transaction rewrites.
const STEP: usize = 128;

/// Breaks while approvals' deadlines are still being moved, since no other transaction may see them before that.
pub fn record(txn: &mut Txn, clock: &Clock) -> Result<ControlFlow<()>, StoreError> {
    let mut steps = txn.clock_steps()?;
    clock.adopt_doubt(steps.doubt);
    txn.steady = clock.read().steady.min(txn.now);
    if let Some(doubt) = clock.doubt().filter(|_| !steps.doubt.is_some_and(|known| known.holds(txn.now))) {
        steps.doubt = Some(doubt);
        save(txn, &steps, format!("the clock jumped forward by {} seconds", doubt.span.num_seconds()))?;
    }
    if steps.moving.is_none()
        && let Some(span) = clock.unrecorded_setback(steps.last_setback)
    {
        steps.set_back += span;
        steps.last_setback = Some(txn.now);
        steps.moving = Some((span, String::new()));
    }
    let Some((span, after)) = steps.moving.take() else { return Ok(ControlFlow::Continue(())) };
    steps.moving = move_approvals(txn, span, &after)?.map(|last| (span, last));
    save(txn, &steps, format!("the clock was set back by {} seconds", span.num_seconds()))?;
    Ok(if steps.moving.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
}

/// Returns the place to go on from, if there may be more.
fn move_approvals(txn: &mut Txn, span: Span, after: &str) -> Result<Option<String>, StoreError> {
    let mut approvals = txn.open_approvals(after).take(STEP).collect::<Result<Vec<_>, _>>()?;
    let Some(last) = approvals.last().map(View::place) else { return Ok(None) };
    let count = approvals.len();
    for approval in &mut approvals {
        approval.set_back(span);
    }
    let event = notice(format!("the deadlines of {count} approvals were set back with the clock"));
    txn.put(approvals.into_iter().map(Record::Approval), event)?;
    Ok((count == STEP).then_some(last))
}

fn save(txn: &mut Txn, steps: &ClockSteps, message: String) -> Result<(), StoreError> {
    txn.put_unjournaled(Record::ClockSteps(steps.clone()), notice(message))
}

fn notice(message: String) -> Event {
    Event { message, ..Event::new(EventKind::Checkpoint) }
}
