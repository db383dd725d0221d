//! The seam between the rules and whatever has the last word on state.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Replica, StoreError, txn::Batch};
use crate::clock::Time;

/// The last change that a replica has applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The history that `sequence` counts in.
    pub source: String,
    pub sequence: u64,
}

/// It saves and orders changes, and knows none of the rules. Only the committing thread calls it.
pub trait Authority: Send {
    /// The clock that time limits run on.
    fn now(&self) -> Time;

    /// How long a caller waits for a transaction.
    fn patience(&self) -> Duration;

    /// Brings the replica forward. Called after any failure, since a failed commit may have landed.
    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError>;

    /// Makes the batch's changes and events safe, all or none. Returns the new position, if it moved.
    fn commit(&mut self, batch: &Batch) -> Result<Option<Position>, StoreError>;

    /// Housekeeping, several times a second, while the replica is current.
    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError>;
}
