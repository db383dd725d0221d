//! Proof that an answer's event has been recorded.
//!
//! An answer to a check or a redemption holds a `Receipt`, and takes its verdict from the event in it. Only this file
//! can make one: after the journal has taken the event, or after the transaction that holds it has been committed. So
//! the gate cannot answer ALLOW unless an event that says so is on record.

use std::time::Duration;

use sayso_core::reason::Reason;

use super::{Record, Store, StoreError, Txn};
use crate::{audit::Event, proto::Verdict};

pub struct Receipt(Box<Event>);

/// What a transaction has decided, and is still to be committed.
pub struct Decided<T> {
    pub event: Event,
    /// They are saved with the event.
    pub records: Vec<Record>,
    /// The rest of the answer.
    pub rest: T,
}

impl Receipt {
    pub fn event(&self) -> &Event {
        &self.0
    }

    pub fn into_event(self) -> Box<Event> {
        self.0
    }
}

impl Store {
    /// Records an event that depends on no stored state, in this sidecar's own journal, without waiting for a sync.
    pub async fn record(&self, event: Box<Event>) -> Result<Receipt, StoreError> {
        if event.verdict == Verdict::Allow && event.reason != Reason::ReadOnly {
            return Err(StoreError::Failed("only a read can be allowed without a commit".into()));
        }
        self.batch.append(&event)?.await?;
        self.observer.get().inspect(|observer| observer.recorded(&event));
        Ok(Receipt(event))
    }

    /// Like `transact_after`, for a transaction that gives an answer.
    pub async fn commit<T: Send + 'static>(
        &self,
        waited: Duration,
        mut decide: impl FnMut(&mut Txn) -> Result<Decided<T>, StoreError> + Send + 'static,
    ) -> Result<(Receipt, T), StoreError> {
        let committed = self.transact_after(waited, move |txn| decide(txn)?.save(txn));
        committed.await.map(|(event, rest)| (Receipt(event), rest))
    }

    /// The same, for one that may find that it has no answer.
    pub async fn try_commit<T: Send + 'static>(
        &self,
        waited: Duration,
        mut decide: impl FnMut(&mut Txn) -> Result<Option<Decided<T>>, StoreError> + Send + 'static,
    ) -> Result<Option<(Receipt, T)>, StoreError> {
        let committed = self.transact_after(waited, move |txn| decide(txn)?.map(|one| one.save(txn)).transpose());
        Ok(committed.await?.map(|(event, rest)| (Receipt(event), rest)))
    }
}

impl<T> Decided<T> {
    fn save(self, txn: &mut Txn) -> Result<(Box<Event>, T), StoreError> {
        let summary = Box::new(self.event.summary());
        txn.put(self.records, self.event).map(|()| (summary, self.rest))
    }
}
