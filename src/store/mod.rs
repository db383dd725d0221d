//! Live state. An `Authority` orders changes and makes them durable; sled is its local replica.
//!
//! A transaction is a plain function over the replica. One thread runs the waiting ones together,
//! has the authority commit what they changed, applies that to the replica, and only then answers.
//! So syncs are grouped, and nobody ever reads a change that a power cut could take back.

mod authority;
mod committer;
mod draft;
mod embedded;
pub mod postgres;
mod record;
mod replica;
mod scripted;
mod txn;
mod view;

use std::{
    sync::{Arc, atomic::Ordering, mpsc},
    time::Duration,
};

use tokio::sync::{Semaphore, broadcast, oneshot};

pub use self::{
    authority::Authority, embedded::Embedded, record::Record, replica::Replica, scripted::Scripted, txn::Txn,
    view::View,
};
use self::{
    authority::Terms,
    committer::{Committer, Health, Message, Pending},
};
use crate::{approval::Approval, audit::JournalError, clock::Time, policy::Freeze, threads};

/// Transactions that may wait at once. More are refused.
const QUEUE: usize = 4096;
/// Reads whose results, which may be large, their callers have not taken yet.
const READERS: usize = 4;

/// Nothing was decided, or the answer was lost.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        Self(format!("the local store failed: {error}"))
    }
}

impl From<JournalError> for StoreError {
    fn from(error: JournalError) -> Self {
        Self(format!("the journal failed: {error}"))
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        JournalError::Io(error).into()
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("a stored record is unreadable ({:?} error)", error.classify()))
    }
}

/// Runs at the start of every batch, and several times a second when idle.
pub type Upkeep = Box<dyn Fn(&mut Txn) -> Result<(), StoreError> + Send>;

pub struct Store {
    replica: Arc<Replica>,
    queue: mpsc::SyncSender<Message>,
    terms: Terms,
    health: Arc<Health>,
    readers: Semaphore,
}

impl Store {
    /// Starts the committing thread.
    pub fn start(replica: Arc<Replica>, authority: Box<dyn Authority>, upkeep: Upkeep) -> std::io::Result<Self> {
        let (queue, waiting) = mpsc::sync_channel(QUEUE);
        let terms = authority.terms();
        let store = Self {
            replica,
            queue,
            readers: Semaphore::new(READERS),
            health: Arc::new(Health::new(terms.has_been_current)),
            terms,
        };
        let committer = Committer::new(store.replica.clone(), authority, upkeep, store.health.clone());
        threads::spawn("store", move || committer.run(&waiting))?;
        Ok(store)
    }

    /// Runs `work` against the authority's present state, and returns once its changes and events
    /// are safe. It may run more than once; only the last run counts.
    pub async fn transact<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Txn) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.transact_after(Duration::ZERO, work).await
    }

    /// The same, for a caller that has already `waited` for the store.
    pub async fn transact_after<T: Send + 'static>(
        &self,
        waited: Duration,
        work: impl FnMut(&mut Txn) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let job = Message::Job(Box::new(Pending { work, outcome: None, reply }));
        self.queue.try_send(job).map_err(|_| StoreError("the store is too busy, or stopping".into()))?;
        let answer = tokio::time::timeout(self.terms.patience.saturating_sub(waited), answer).await;
        answer
            .ok()
            .and_then(Result::ok)
            .map_or_else(|| Err(StoreError("the store did not answer in time".into())), |(answer, _)| answer)
    }

    /// Reads the local replica.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&View) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (_turn, replica) = (self.readers.acquire().await, self.replica.clone());
        let read = tokio::task::spawn_blocking(move || work(&replica.view()?));
        read.await.map_err(|_| StoreError("a read of the local store was cut short".into()))?
    }

    /// The last known freezes, from memory.
    pub fn freezes(&self) -> arc_swap::Guard<Arc<Vec<Freeze>>> {
        self.replica.freezes.load()
    }

    /// Each change to an approval, once it is safe.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Approval>> {
        self.replica.subscribe()
    }

    /// Why transactions are failing, if they are.
    pub fn fault(&self) -> Option<StoreError> {
        self.health.fault.lock().clone()
    }

    pub fn failures(&self) -> u64 {
        self.health.failures.load(Ordering::Relaxed)
    }

    /// Until it has, it knows of no freezes, and so cannot allow even a read.
    pub fn has_been_current(&self) -> bool {
        self.health.has_been_current.load(Ordering::Relaxed)
    }

    /// An outage of a shared authority hits every replica alike, so taking them out of service would only stop reads.
    pub fn is_ready(&self) -> bool {
        self.has_been_current() && (self.terms.is_shared || self.fault().is_none())
    }

    pub fn now(&self) -> Time {
        self.terms.clock.now()
    }

    /// Whether other sidecars change it too.
    pub fn is_shared(&self) -> bool {
        self.terms.is_shared
    }

    /// The time since the replica was last known to be current.
    pub fn replica_age(&self) -> Duration {
        self.health.current_at.lock().elapsed()
    }

    /// Finishes the transactions that are waiting, and takes no more.
    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        if self.queue.try_send(Message::Close(done)).is_ok() {
            closed.await.ok();
        }
    }
}
