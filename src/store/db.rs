//! sled, and the ways in which it must be helped over a failing disk.

use std::{
    fs::{self, File},
    io,
    ops::RangeBounds,
    path::Path,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use sled::IVec;

use crate::system::stall::StallTimer;

/// How the disk is doing. It outlives each `Db`.
#[derive(Default)]
pub struct Disk {
    pub fault: Mutex<Option<String>>,
    pub writing: StallTimer,
}

/// After its first error it refuses all work, and must be opened again.
pub struct Db {
    sled: sled::Db,
    disk: Arc<Disk>,
    failure: OnceLock<Failure>,
}

struct Failure {
    error: sled::Error,
    /// sled will never close, and so keeps its file locked.
    is_leaked: bool,
}

impl Db {
    /// A damaged one is replaced by an empty one.
    pub fn open(dir: &Path, disk: Arc<Disk>) -> sled::Result<Self> {
        // With its default cache, sled grows to hundreds of MiB. Each batch is flushed by hand.
        let open = || sled::Config::new().path(dir).cache_capacity(1 << 20).flush_every_ms(None).open();
        let is_bad_data = |kind| matches!(kind, io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData);
        let sled = match open() {
            Err(sled::Error::Io(error)) if !is_bad_data(error.kind()) => return Err(sled::Error::Io(error)),
            Err(error) => {
                tracing::warn!(%error, "the local store is damaged, and is being rebuilt; open approvals may expire");
                fs::remove_dir_all(dir)?;
                open()?
            }
            Ok(sled) => sled,
        };
        Ok(Self { sled, disk, failure: OnceLock::new() })
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> sled::Result<Option<IVec>> {
        self.run(|sled| sled.get(key))
    }

    pub fn range<R: RangeBounds<IVec>>(
        &self,
        range: R,
    ) -> impl Iterator<Item = sled::Result<(IVec, IVec)>> + use<'_, R> {
        let mut entries = self.sled.range(range);
        std::iter::from_fn(move || self.run(|_| entries.next().transpose()).transpose())
    }

    pub fn apply(&self, batch: sled::Batch) -> sled::Result<()> {
        self.disk.writing.time(|| self.run(|sled| sled.apply_batch(batch)))
    }

    /// Hands what was applied to the operating system.
    pub fn flush(&self) -> sled::Result<()> {
        self.disk.writing.time(|| self.run(|sled| sled.flush().map(drop)))
    }

    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// When the write of a batch fails, sled 0.34 does not wake the flush that waits for it. A second flush does, so
    /// another thread must call this now and then.
    pub fn wake_if_failed(&self) {
        if self.sled.context.global_error().is_err() {
            self.run(|sled| sled.flush()).ok();
        }
    }

    /// Lets a failed one's folder be opened again, once nothing else uses it. Where sled still holds its file, a copy
    /// takes that file's place, which needs room.
    pub fn release(&self, dir: &Path) -> io::Result<()> {
        if !self.failure.get().is_some_and(|failure| failure.is_leaked) {
            return Ok(());
        }
        let path = dir.join("db");
        let held = File::options().write(true).open(&path)?;
        let copy = tempfile::NamedTempFile::new_in(dir)?;
        fs::copy(&path, &copy)?;
        copy.persist(path)?;
        held.set_len(0)
    }

    fn run<T>(&self, operation: impl FnOnce(&sled::Db) -> sled::Result<T>) -> sled::Result<T> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.error.clone());
        }
        operation(&self.sled).inspect_err(|error| {
            *self.disk.fault.lock() = Some(error.to_string());
            self.failure.get_or_init(|| {
                // sled writes a page of over 128 KiB to a file of its own. If that fails it records no error, and
                // every later flush waits for the page for ever, the one in its destructor included.
                let is_leaked = self.sled.context.global_error().is_ok();
                if is_leaked {
                    std::mem::forget(self.sled.clone());
                }
                Failure { error: error.clone(), is_leaked }
            });
        })
    }
}
