//! The seam between the rules and whatever has the last word on state.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Replica, StoreError, Txn};
use crate::clock::{Clock, Time};

/// The last change that a replica has applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The history that `sequence` counts in.
    pub source: String,
    pub sequence: u64,
}

#[derive(Clone)]
pub struct Terms {
    /// How long a caller waits for a transaction.
    pub patience: Duration,
    /// It is elsewhere, and reads go on while it is away.
    pub is_shared: bool,
    /// The replica, as it was opened, has at some time held all of its state.
    pub has_been_current: bool,
    /// The clock that rules see.
    pub clock: Clock,
}

pub enum Commit {
    /// With the new position, if it moved.
    Done(Option<Position>),
    /// Nothing was saved: the replica was behind. It has been brought forward, for another attempt.
    Stale,
}

/// It saves and orders changes, and knows none of the rules. Only the committing thread calls it.
pub trait Authority: Send {
    fn terms(&self) -> Terms;

    /// The clock that time limits run on.
    fn now(&self) -> Time;

    /// Brings the replica forward. Called first, and after any failure, since a failed commit may have landed.
    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError>;

    /// Makes a transaction's changes and events safe, all or none. Attempts count from zero.
    fn commit(&mut self, txn: &Txn, replica: &Replica, attempt: u32) -> Result<Commit, StoreError>;

    /// The attempts are over, and none was committed.
    fn abandon(&mut self) {}

    /// Housekeeping, several times a second, while the replica is current.
    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError>;
}
