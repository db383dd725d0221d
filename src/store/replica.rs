//! The local copy of the live state, in sled. It is never ahead of its authority, and can be lost.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use sayso_core::{approval::Approval, policy::Freeze, time::Time};
use tokio::sync::broadcast;

use super::{
    StoreError, View,
    authority::Position,
    db::{Db, Disk},
    draft::Draft,
    recent::Recent,
    record::{Record, keys},
    upgrade,
    view::AgentRoles,
};

/// How many changes a watcher may fall behind before its stream ends.
const WATCH_BACKLOG: usize = 4096;

/// What a replica is for.
#[derive(Clone, PartialEq, Eq)]
pub enum Purpose {
    /// It holds payloads that the journal lacks, and so is flushed before each answer.
    Lone,
    /// It holds the payloads of this agent alone.
    Fleet(Arc<str>),
    /// Nothing in it needs to last.
    Temporary,
}

pub struct Replica {
    dir: PathBuf,
    purpose: Purpose,
    /// `None` once it is closed, and while it cannot be opened again.
    db: Mutex<Option<Arc<Db>>>,
    disk: Arc<Disk>,
    changes: broadcast::Sender<Arc<Approval>>,
    /// Whether its authority keeps what is no longer live for as long as that must be readable.
    pub(super) drops: AtomicBool,
    recent: Arc<Mutex<Recent>>,
    /// How many records have been put since some were last forgotten.
    growth: AtomicUsize,
    // These two are needed too often to be read from sled.
    pub(super) freezes: ArcSwap<Vec<Freeze>>,
    pub(super) agent_roles: ArcSwap<AgentRoles>,
}

impl Replica {
    /// Opens the replica in `dir`, and upgrades it if need be. A damaged one is replaced by an empty one.
    pub fn open(dir: &Path, purpose: Purpose) -> Result<Self, StoreError> {
        let replica = upgrade::open(dir, &purpose)?;
        let mut view = replica.view()?;
        for record in [view.records(keys::FREEZE)?, view.records(keys::AGENT)?].concat() {
            view.cache(&record, true);
        }
        replica.apply(view, None)?;
        Ok(replica)
    }

    /// Opens it in whatever format it has.
    pub(super) fn open_as_it_is(dir: &Path, purpose: Purpose) -> Result<Self, StoreError> {
        let disk = Arc::<Disk>::default();
        Ok(Self {
            db: Mutex::new(Some(Arc::new(Db::open(dir, disk.clone())?))),
            dir: dir.to_owned(),
            drops: matches!(purpose, Purpose::Fleet(_)).into(),
            recent: Arc::default(),
            growth: AtomicUsize::new(0),
            purpose,
            disk,
            changes: broadcast::Sender::new(WATCH_BACKLOG),
            freezes: ArcSwap::default(),
            agent_roles: ArcSwap::default(),
        })
    }

    /// Why it cannot keep up with its authority, from a failure of its disk until it has caught up again.
    pub(super) fn fault(&self) -> Option<StoreError> {
        let why = self.disk.writing.fault().or_else(|| self.disk.fault.lock().clone());
        why.map(|why| StoreError::Failed(format!("the local store failed: {why}")))
    }

    pub(super) fn mark_recovered(&self) {
        if !self.has_failed() {
            *self.disk.fault.lock() = None;
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.db().ok().is_none_or(|db| db.has_failed())
    }

    pub(super) fn reopen_if_failed(&self) -> Result<(), StoreError> {
        if !self.has_failed() {
            return Ok(());
        }
        let failed = self.db.lock().take();
        if let Some(failed) = failed
            && (Arc::strong_count(&failed) > 1 || failed.release(&self.dir).is_err())
        {
            *self.db.lock() = Some(failed);
            return Err(self.closed());
        }
        let db = self.disk.writing.time(|| Db::open(&self.dir, self.disk.clone()))?;
        *self.db.lock() = Some(Arc::new(db));
        upgrade::label(self, &self.purpose)
    }

    /// Another thread must call this now and then: see `Db::wake_if_failed`.
    pub fn wake_if_failed(&self) {
        if let Ok(db) = self.db() {
            db.wake_if_failed();
        }
    }

    pub(super) fn close(&self) {
        let db = self.db.lock().take();
        drop(db);
    }

    fn db(&self) -> Result<Arc<Db>, StoreError> {
        let db = self.db.lock().clone();
        db.ok_or_else(|| self.closed())
    }

    fn closed(&self) -> StoreError {
        self.fault().unwrap_or_else(|| StoreError::Failed("the local store is closed".into()))
    }

    pub(super) fn view(&self) -> Result<View, StoreError> {
        Ok(View {
            freezes: self.freezes.load_full(),
            agent_roles: self.agent_roles.load_full(),
            drops: self.drops.load(Ordering::Relaxed),
            ..View::new(Draft::new(self.db()?), &self.purpose, self.recent.clone())
        })
    }

    pub(super) fn subscribe(&self) -> broadcast::Receiver<Arc<Approval>> {
        self.changes.subscribe()
    }

    pub(super) fn position(&self) -> Result<Option<Position>, StoreError> {
        Ok(self.db()?.get(keys::POSITION)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// Applies a view's changes together with the position that they bring it to, and tells watchers.
    pub(super) fn apply(&self, mut view: View, position: Option<&Position>) -> Result<(), StoreError> {
        // This goes first, so that a reader finds a record in one place or the other.
        self.remember_dropped(&mut view)?;
        let View { mut draft, changed, freezes, agent_roles, .. } = view;
        self.growth.fetch_add(changed.len(), Ordering::Relaxed);
        self.agent_roles.store(agent_roles);
        // A freeze must outlast a restart during an outage.
        let flush = !Arc::ptr_eq(&self.freezes.swap(freezes.clone()), &freezes) || self.purpose == Purpose::Lone;
        if let Some(position) = position {
            draft.set(keys::POSITION, Some(&serde_json::to_vec(position)?));
        }
        draft.apply(flush)?;
        for record in changed {
            if let Record::Approval(approval) = record {
                self.changes.send(Arc::new(approval)).ok();
            }
        }
        Ok(())
    }

    fn remember_dropped(&self, view: &mut View) -> Result<(), StoreError> {
        let mut recent = self.recent.lock();
        for (key, record) in std::mem::take(&mut view.dropped) {
            let forget_time = record.forget_time().unwrap_or_default();
            if let Record::Approval(approval) = &record {
                if !view.is_own(approval) {
                    continue;
                }
                if let Some(payload) = view.dropped_payloads.remove(&approval.id) {
                    recent.insert(keys::payload(&approval.id), payload, forget_time);
                }
            }
            recent.insert(key, serde_json::to_vec(&record)?, forget_time);
        }
        Ok(())
    }

    /// For when the replica may have missed changes to what it has dropped.
    pub(super) fn forget_recent(&self) {
        *self.recent.lock() = Recent::default();
    }

    /// Makes all that was applied survive a power cut, which a flush does not.
    pub(super) fn sync(&self) -> Result<(), StoreError> {
        self.flush()?;
        Ok(rustix::fs::syncfs(File::open(&self.dir)?).map_err(io::Error::from)?)
    }

    pub(super) fn flush(&self) -> Result<(), StoreError> {
        Ok(self.db()?.flush()?)
    }

    /// Drops records whose time is up: more than have come since the last call, so that no churn can outrun it, and
    /// not all at once, so that a backlog holds nobody up.
    pub(super) fn forget(&self, now: Time) -> Result<(), StoreError> {
        self.recent.lock().forget(now);
        let growth = self.growth.swap(0, Ordering::Relaxed);
        let mut total = 0;
        loop {
            let mut view = self.view()?;
            let forgotten = view.forget(now)?;
            self.apply(view, None)?;
            total += forgotten;
            if forgotten == 0 || total > 2 * growth {
                return Ok(());
            }
        }
    }

    /// Empties it. Until that is done its position is one that no authority continues.
    pub(super) fn clear(&self) -> Result<(), StoreError> {
        let db = self.db()?;
        let remove = |key: &[u8]| {
            let mut batch = sled::Batch::default();
            batch.remove(key);
            db.apply(batch)
        };
        self.apply(self.view()?, Some(&Position { source: String::new(), sequence: 0, own: None }))?;
        for entry in db.range(..) {
            let (key, _) = entry?;
            if ![keys::FORMAT, keys::OWNER, keys::POSITION].iter().any(|kept| key == kept) {
                remove(&key)?;
            }
        }
        remove(keys::POSITION.as_bytes())?;
        self.freezes.store(Arc::default());
        self.forget_recent();
        Ok(())
    }
}
