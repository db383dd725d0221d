//! The seam between the rules and whatever has the last word on state.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Clock, Replica, StoreError, Txn,
    archive::Archive,
    queue::{Lane, Queue},
};

/// The last change that a replica has applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The history that `sequence` counts in.
    pub source: String,
    pub sequence: u64,
    /// In a fleet, the chain of this sidecar's own commits and its last event. They are applied before they are counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<(String, u64)>,
}

#[derive(Clone)]
pub struct AuthorityInfo {
    /// How long a caller waits for a transaction.
    pub patience: Duration,
    /// It is elsewhere, and reads go on while it is away.
    pub is_shared: bool,
    /// The replica, as it was opened, has at some time held all of its state.
    pub has_been_current: bool,
    pub clock: Clock,
    /// Where records that are no longer live are read from, and in a fleet other agents' payloads.
    pub archive: Option<Arc<dyn Archive>>,
}

/// One try at committing a batch of transactions.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    /// From zero.
    pub number: u32,
    pub lane: Lane,
    /// Without any, nobody waits to hear what the transaction read.
    pub has_jobs: bool,
    /// A normal attempt must stop waiting for other sidecars once this has an urgent job.
    pub queue: &'a Queue,
}

pub enum Commit {
    /// With the new position, if it moved.
    Done(Option<Position>),
    /// Nothing was saved: the replica was behind, or may have been. It has been brought forward for another attempt.
    Stale,
    /// Likewise, and the next attempt must not guess that a call is new.
    NotNew,
}

/// It saves and orders changes, and knows none of the rules. Only the committing thread calls it.
pub trait Authority: Send {
    fn info(&self) -> AuthorityInfo;

    /// Looks at its clock, where that is cheap enough to do before each attempt.
    fn update_clock(&self) {}

    /// Brings the replica forward. Called first, and after any failure, since a failed commit may have landed.
    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError>;

    /// Makes a transaction's changes and events safe, all or none.
    fn commit(&mut self, txn: &Txn, replica: &Replica, attempt: Attempt<'_>) -> Result<Commit, StoreError>;

    /// The attempts are over, and none was committed.
    fn abandon(&mut self) {}

    /// Housekeeping, several times a second. A shared one also brings the replica forward.
    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError>;
}
