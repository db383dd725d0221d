//! Proof that an answer's event has been recorded.
//!
//! An answer to a check or a redemption holds a `Receipt`, and takes its verdict from the event in it. Only this file
//! can make one: after the journal has taken the event, or after the transaction that holds it has been committed. So
//! no code can answer ALLOW unless an event that says so is on record.

use std::time::Duration;

use super::{Record, Store, StoreError, Txn};
use crate::audit::Event;

pub struct Receipt(Box<Event>);

/// An event in a transaction that has not been committed yet, and may never be.
pub struct Staged(Box<Event>);

impl Receipt {
    pub fn event(&self) -> &Event {
        &self.0
    }

    pub fn into_event(self) -> Box<Event> {
        self.0
    }
}

impl Txn {
    /// Saves records with the event that an answer will rest on.
    pub fn stage(&mut self, records: Vec<Record>, event: Event) -> Result<Staged, StoreError> {
        let staged = Staged(Box::new(event.summary()));
        self.put(records, event).map(|()| staged)
    }
}

impl Store {
    /// Records an event that depends on no stored state, in this sidecar's own journal.
    pub async fn record(&self, event: Box<Event>) -> Result<Receipt, StoreError> {
        self.batch.append(&event)?.await?;
        Ok(Receipt(event))
    }

    /// Like `transact_after`, for a transaction that gives an answer.
    pub async fn commit<T: Send + 'static>(
        &self,
        waited: Duration,
        work: impl FnMut(&mut Txn) -> Result<(Staged, T), StoreError> + Send + 'static,
    ) -> Result<(Receipt, T), StoreError> {
        let (Staged(event), rest) = self.transact_after(waited, work).await?;
        Ok((Receipt(event), rest))
    }
}
