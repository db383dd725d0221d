//! Live state. An `Authority` orders changes and makes them durable; sled is its local replica.
//!
//! A transaction is a plain function over the replica. One thread runs the waiting ones together,
//! has the authority commit what they changed, applies that to the replica, and only then answers.
//! So syncs are grouped, and nobody ever reads a change that a power cut could take back.

mod archive;
mod archived;
mod authority;
mod clock;
mod committer;
mod db;
mod draft;
mod embedded;
mod error;
mod health;
mod journal_archive;
mod marks;
mod observer;
mod offers;
mod payload;
mod payloads;
pub mod postgres;
mod queue;
mod receipt;
mod recent;
mod record;
mod replica;
mod scopes;
mod scripted;
#[cfg(test)]
pub mod scripted_fleet;
mod standing;
#[cfg(test)]
mod tests;
mod txn;
mod update;
mod upgrade;
mod view;

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

use sayso_core::{approval::Approval, policy::Freeze};
use tokio::sync::{Semaphore, broadcast, oneshot};
use tokio_util::sync::CancellationToken;

use self::{
    archive::{Archive, Away},
    authority::AuthorityInfo,
    committer::Committer,
    health::Health,
    observer::ObserverSlot,
    queue::{Lane, Pending, Queue},
};
pub use self::{
    authority::Authority,
    clock::{Clock, ClockSteps, RealClock},
    embedded::Embedded,
    error::StoreError,
    observer::Observer,
    payload::Payload,
    receipt::{Decided, Receipt},
    record::Record,
    replica::{Purpose, Replica},
    scripted::Scripted,
    txn::Txn,
    view::{AgentRoles, View},
};
use crate::{
    audit::{Batch, Event, Journal},
    system::threads,
};

/// How often a caller that waits for a transaction looks whether the disk has stalled.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Reads whose results, which may be large, their callers have not taken yet.
const READERS: usize = 4;

/// Runs at the start of every normal batch, and several times a second when idle. If it breaks, its changes are
/// committed alone, and the batch waits for the next run.
pub type Upkeep = Box<dyn FnMut(&mut Txn) -> Result<ControlFlow<()>, StoreError> + Send>;

pub struct Store {
    replica: Arc<Replica>,
    journal: Arc<Journal>,
    /// The events that need no transaction. Whoever runs the store must drive it.
    pub batch: Arc<Batch>,
    queue: Arc<Queue>,
    info: AuthorityInfo,
    pub health: Arc<Health>,
    observer: ObserverSlot,
    readers: Semaphore,
    stopped: CancellationToken,
}

impl Store {
    /// Starts the committing thread.
    pub fn start(
        replica: Arc<Replica>,
        journal: Arc<Journal>,
        authority: Box<dyn Authority>,
        upkeep: Upkeep,
    ) -> std::io::Result<Self> {
        let info = authority.info();
        let store = Self {
            replica,
            batch: Arc::new(Batch::new(journal.clone())),
            journal,
            queue: Arc::default(),
            observer: ObserverSlot::default(),
            readers: Semaphore::new(READERS),
            health: Arc::new(Health::new(info.has_been_current)),
            info,
            stopped: CancellationToken::new(),
        };
        let committer = Committer::new(
            store.replica.clone(),
            authority,
            upkeep,
            store.queue.clone(),
            store.health.clone(),
            store.observer.clone(),
        );
        let stopped = store.stopped.clone();
        threads::spawn("store", move || {
            committer.run();
            stopped.cancel();
        })?;
        Ok(store)
    }

    /// Only the first is kept.
    pub fn observe(&self, observer: impl Observer + 'static) {
        self.observer.set(Box::new(observer)).ok();
    }

    /// Records an event that is no answer to anyone, in this sidecar's own journal. It blocks.
    pub fn note(&self, event: Event) -> Result<(), StoreError> {
        self.journal.append(std::slice::from_ref(&event))?;
        self.observer.get().inspect(|observer| observer.recorded(&event));
        Ok(())
    }

    /// Runs `work` against the authority's present state, and returns once its changes and events
    /// are safe. It may run more than once; only the last run counts.
    pub async fn transact<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Txn) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(Lane::Normal, Duration::ZERO, work).await
    }

    /// The same, for a caller that has already `waited` for the store.
    pub async fn transact_after<T: Send + 'static>(
        &self,
        waited: Duration,
        work: impl FnMut(&mut Txn) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(Lane::Normal, waited, work).await
    }

    /// The same, ahead of all other work, this sidecar's and the fleet's.
    pub async fn transact_urgently<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Txn) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(Lane::Urgent, Duration::ZERO, work).await
    }

    async fn submit<T: Send + 'static>(
        &self,
        lane: Lane,
        waited: Duration,
        work: impl FnMut(&mut Txn) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, mut answer) = oneshot::channel();
        self.queue.push(lane, Box::new(Pending { work, outcome: None, reply }))?;
        let deadline = Instant::now() + self.info.patience.saturating_sub(waited);
        loop {
            let time_left = deadline.saturating_duration_since(Instant::now());
            match tokio::time::timeout(time_left.min(LOOK_EVERY), &mut answer).await {
                Ok(Ok((answer, _in_transit))) => return answer,
                Err(_) if time_left > LOOK_EVERY => self.disk_fault().map_or(Ok(()), Err)?,
                _ => return Err(StoreError::Failed("the store did not answer in time".into())),
            }
        }
    }

    /// Reads the local replica, and the archive for what that lacks.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&View) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.replica.fault().map_or(Ok(()), Err)?;
        let _turn = self.readers.acquire().await;
        let replica = self.replica.clone();
        let archive: Option<Arc<dyn Archive>> = match self.health.fault().filter(|_| self.info.is_shared) {
            Some(_) => Some(Arc::new(Away)),
            None => self.info.archive.clone(),
        };
        let read = tokio::task::spawn_blocking(move || work(&View { archive, ..replica.view()? }));
        read.await.map_err(|_| StoreError::Failed("a read of the local store was cut short".into()))?
    }

    /// The last known freezes, from memory. Some may no longer be in force.
    pub fn freezes(&self) -> arc_swap::Guard<Arc<Vec<Freeze>>> {
        self.replica.freezes.load()
    }

    /// The last known roles of a fleet's agents, from memory.
    pub fn agent_roles(&self) -> arc_swap::Guard<Arc<AgentRoles>> {
        self.replica.agent_roles.load()
    }

    /// Each change to an approval, once it is safe.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Approval>> {
        self.replica.subscribe()
    }

    /// Why transactions are failing, if they are.
    pub fn fault(&self) -> Option<StoreError> {
        self.disk_fault().or_else(|| self.health.fault())
    }

    fn disk_fault(&self) -> Option<StoreError> {
        let journal = self.journal.fault().map(|why| StoreError::Failed(format!("the journal failed: {why}")));
        journal.or_else(|| self.replica.fault())
    }

    /// False before the replica has once been current, and while its disk keeps it from hearing of a new freeze. Not
    /// even a read can be allowed then.
    pub fn knows_freezes(&self) -> bool {
        self.health.has_been_current() && self.replica.fault().is_none()
    }

    /// An outage of a shared authority hits every replica alike, so taking them out of service would only stop reads.
    pub fn is_ready(&self) -> bool {
        self.health.has_been_current()
            && self.disk_fault().is_none()
            && (self.info.is_shared || self.health.fault().is_none())
    }

    pub fn clock(&self) -> &Clock {
        &self.info.clock
    }

    /// Whether other sidecars change it too.
    pub fn is_shared(&self) -> bool {
        self.info.is_shared
    }

    /// Finishes the transactions that are waiting, and takes no more.
    pub async fn close(&self) {
        self.queue.close();
        self.stopped.cancelled().await;
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.queue.close();
    }
}
