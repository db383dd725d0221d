//! What the store does unasked, before each batch of transactions.

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use sayso_core::{approval::Approval, time::Span};

use super::{
    clock_steps, events, keys,
    roles::{Publisher, RoleLookup},
    stopping::Sweeper,
};
use crate::{
    identity::SigningKey,
    proto::EventKind,
    store::{Clock, StoreError, Txn, Upkeep},
};

/// How many approvals one transaction expires.
const STEP: usize = 512;
/// How long another agent's sidecars are left to see to their own approval.
const OWNERS_TURN: Span = Span::seconds(1);
/// How long to wait before fetching another agent's payload again, after that has failed.
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub fn upkeep(own: RoleLookup, signing_key: Arc<ArcSwap<SigningKey>>, clock: Clock) -> Upkeep {
    let mut publisher = Publisher::default();
    let mut sweeper = Sweeper::default();
    let mut fetch_failed_at = None;
    Box::new(move |txn| {
        if clock_steps::record(txn, &clock)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        keys::publish(txn, &own.agent, &signing_key.load())?;
        if own.is_shared {
            publisher.publish_if_due(txn, &own)?;
        }
        sweeper.end_outdated(txn, &own)?;
        expire_due(txn, &mut fetch_failed_at).map(ControlFlow::Continue)
    })
}

/// Closes the approvals whose time has run out, and gives the notices that are due, so that watchers and the audit hear
/// of it unasked.
fn expire_due(txn: &mut Txn, fetch_failed_at: &mut Option<Instant>) -> Result<(), StoreError> {
    let due =
        txn.by_due_time().take(STEP).take_while(|next| !next.as_ref().is_ok_and(|next| next.due_time() > txn.now));
    let mut may_fetch = fetch_failed_at.is_none_or(|failed| failed.elapsed() >= RETRY_AFTER);
    for mut approval in due.collect::<Result<Vec<_>, _>>()? {
        let is_own = txn.is_own(&approval);
        if !is_own && txn.now < approval.due_time() + OWNERS_TURN {
            continue;
        }
        if let Some(notice) = approval.take_notice(txn.now) {
            txn.save(&approval, events::reminded(&approval, &notice))?;
            continue;
        }
        // Removing its secret takes a round trip. One is enough for a batch, and its failure must not fail that.
        if !is_own && approval.holds_secret {
            if !std::mem::take(&mut may_fetch) {
                continue;
            }
            if let Err(error) = txn.prefetch([&approval]) {
                tracing::warn!(%error, "another agent's expired approval still holds its secret");
                *fetch_failed_at = Some(Instant::now());
                continue;
            }
        }
        expire(txn, approval)?;
    }
    Ok(())
}

fn expire(txn: &mut Txn, mut approval: Approval) -> Result<(), StoreError> {
    if approval.expire(txn.now) {
        txn.save(&approval, events::about(&approval, EventKind::ApprovalExpired))?;
    }
    Ok(())
}
