//! The local copy of the live state, in sled. It is never ahead of its authority, and can be lost.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use super::{
    StoreError, View,
    authority::Position,
    draft::Draft,
    record::{Record, keys},
};
use crate::{approval::Approval, clock::Time, policy::Freeze};

const FORMAT: &str = "1";
/// How many changes a watcher may fall behind before its stream ends.
const WATCH_BACKLOG: usize = 4096;

pub struct Replica {
    dir: PathBuf,
    /// Whether it holds what its authority lacks, and so must be flushed before each answer.
    is_only_copy: bool,
    /// `None` after a failure: sled refuses all work from then until it is opened again.
    db: Mutex<Option<sled::Db>>,
    changes: broadcast::Sender<Arc<Approval>>,
    /// They stay in force while sled is failing.
    pub(super) freezes: ArcSwap<Vec<Freeze>>,
}

impl Replica {
    /// Opens the replica in `dir`. A damaged one is replaced by an empty one.
    pub fn open(dir: &Path, is_only_copy: bool) -> Result<Self, StoreError> {
        let (db, changes) = (Mutex::new(Some(open(dir)?)), broadcast::Sender::new(WATCH_BACKLOG));
        let replica = Self { dir: dir.to_owned(), is_only_copy, db, changes, freezes: ArcSwap::default() };
        let stored = replica.view()?.records(keys::FREEZE, "")?.into_iter();
        let freezes = stored.filter_map(|record| if let Record::Freeze(freeze) = record { Some(freeze) } else { None });
        replica.freezes.store(Arc::new(freezes.collect()));
        Ok(replica)
    }

    pub(super) fn reopen_if_failed(&self) -> Result<(), StoreError> {
        let works = self.db().is_ok_and(|db| db.flush().is_ok() && db.get(keys::FORMAT).is_ok());
        if !works {
            self.close();
            let db = open(&self.dir)?;
            *self.db.lock() = Some(db);
        }
        Ok(())
    }

    /// When the write of a batch fails, sled 0.34 does not wake the flush that waits for it. A second flush does, so
    /// another thread must call this now and then.
    pub fn wake_if_failed(&self) {
        if let Ok(db) = self.db()
            && db.context.global_error().is_err()
        {
            db.flush().ok();
        }
    }

    pub(super) fn close(&self) {
        let db = self.db.lock().take();
        drop(db);
    }

    fn db(&self) -> Result<sled::Db, StoreError> {
        self.db.lock().clone().ok_or_else(|| StoreError("the local store is recovering from a failure".into()))
    }

    pub(super) fn view(&self) -> Result<View, StoreError> {
        Ok(View {
            draft: Draft::new(self.db()?),
            changed: Vec::new(),
            payloads: BTreeMap::new(),
            freezes: self.freezes.load_full(),
            loaded: Default::default(),
        })
    }

    pub(super) fn subscribe(&self) -> broadcast::Receiver<Arc<Approval>> {
        self.changes.subscribe()
    }

    pub(super) fn position(&self) -> Result<Option<Position>, StoreError> {
        Ok(self.db()?.get(keys::POSITION)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// Applies a view's changes together with the position that they bring it to, and tells watchers.
    pub(super) fn apply(&self, view: View, position: Option<&Position>) -> Result<(), StoreError> {
        let View { mut draft, changed, freezes, .. } = view;
        // A freeze must outlast a restart during an outage.
        let flush = !Arc::ptr_eq(&self.freezes.swap(freezes.clone()), &freezes) || self.is_only_copy;
        if let Some(position) = position {
            draft.set(keys::POSITION, Some(&serde_json::to_vec(position)?));
        }
        draft.apply(flush).inspect_err(|_| self.close())?;
        for record in changed {
            if let Record::Approval(approval) = record {
                self.changes.send(Arc::new(approval)).ok();
            }
        }
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<(), StoreError> {
        Ok(self.db()?.flush().map(drop).inspect_err(|_| self.close())?)
    }

    pub(super) fn forget(&self, now: Time) -> Result<(), StoreError> {
        let mut view = self.view()?;
        view.forget(now)?;
        self.apply(view, None)
    }

    /// Empties it. Until that is done its position is one that no authority continues.
    pub(super) fn clear(&self) -> Result<(), StoreError> {
        let db = self.db()?;
        self.apply(self.view()?, Some(&Position { source: String::new(), sequence: 0 }))?;
        for key in db.iter().keys() {
            let key = key?;
            if key != keys::FORMAT && key != keys::POSITION {
                db.remove(key)?;
            }
        }
        db.remove(keys::POSITION)?;
        self.freezes.store(Arc::default());
        Ok(())
    }
}

fn open(dir: &Path) -> Result<sled::Db, StoreError> {
    // With its default cache, sled grows to hundreds of MiB. Each batch is flushed by hand.
    let open = || sled::Config::new().path(dir).cache_capacity(1 << 20).flush_every_ms(None).open();
    let db = match open() {
        Err(sled::Error::Io(error)) if !is_bad_data(&error) => return Err(sled::Error::Io(error).into()),
        Err(error) => {
            tracing::warn!(%error, "the local store is damaged, and is being rebuilt; open approvals may expire");
            fs::remove_dir_all(dir).map_err(sled::Error::Io)?;
            open()?
        }
        Ok(db) => db,
    };
    match db.get(keys::FORMAT)? {
        Some(format) if format == FORMAT => {}
        Some(_) => return Err(StoreError(format!("{} was written by a newer Sayso: run that one", dir.display()))),
        None => drop(db.insert(keys::FORMAT, FORMAT)?),
    }
    Ok(db)
}

fn is_bad_data(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::UnexpectedEof | std::io::ErrorKind::InvalidData)
}
