//! Which segments there are. The list is kept in memory, since reading the folder would cost more than a search.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Instant,
};

use parking_lot::Mutex;

use super::{
    Entry, Extent, RecordKeys, Subject,
    slot::{Next, Slot, Stamp},
};
use crate::audit::{JournalError, chain::Head, segment::Segment};

/// Only this many of the newest segments have their Bloom filters in memory. Each of the rest costs a search one read.
const FILTERED_SEGMENTS: usize = 512;
/// How often a search starts again because retention replaced a file under it.
const MOST_TRIES: usize = 8;

pub struct Catalog {
    pub(super) dir: PathBuf,
    pub record_keys: OnceLock<RecordKeys>,
    state: Mutex<State>,
}

struct State {
    snapshot: Snapshot,
    /// The folder's own stamp when it was listed, which shows changes that others make. `None` after one of ours.
    listed: Option<Stamp>,
    last_sealed: Instant,
}

/// The journal as far as it is on the disk.
#[derive(Clone)]
pub struct Snapshot {
    pub slots: Arc<[Slot]>,
    synced: Head,
}

impl Catalog {
    pub fn new(dir: &Path, synced: Head) -> Self {
        let snapshot = Snapshot { slots: Arc::default(), synced };
        let state = Mutex::new(State { snapshot, listed: None, last_sealed: Instant::now() });
        Self { dir: dir.to_owned(), record_keys: OnceLock::new(), state }
    }

    pub fn note_sync(&self, synced: Head, is_in_new_segment: bool) {
        let mut state = self.state.lock();
        state.snapshot.synced = synced;
        if is_in_new_segment {
            state.listed = None;
            state.last_sealed = Instant::now();
        }
    }

    pub(super) fn last_sealed(&self) -> Instant {
        self.state.lock().last_sealed
    }

    /// Renames or removes a segment. No listing overlaps that, or it could miss both a file and its replacement.
    pub fn change(&self, change: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut state = self.state.lock();
        state.listed = None;
        change()
    }

    pub fn snapshot(&self) -> io::Result<Snapshot> {
        let mut state = self.state.lock();
        let folder = Some(Stamp::of(&self.dir.metadata()?));
        if state.listed != folder {
            state.snapshot.slots = self.list(&state.snapshot)?;
            state.listed = folder;
        }
        Ok(state.snapshot.clone())
    }

    fn list(&self, old: &Snapshot) -> io::Result<Arc<[Slot]>> {
        let mut segments = Segment::list(&self.dir)?;
        segments.retain(|segment| segment.first <= old.synced.sequence);
        let count = segments.len();
        let slot = |(index, segment): (usize, Segment)| {
            let stamp = if index + 1 < count { Some(Stamp::of(&segment.path.metadata()?)) } else { None };
            let keeps_filters = count - index <= FILTERED_SEGMENTS;
            let known = old.slots.get(old.slots.partition_point(|slot| slot.segment.first < segment.first));
            let known = known.filter(|known| {
                known.segment == segment
                    && (known.stamp.is_none() || known.stamp == stamp)
                    && known.keeps_filters == keeps_filters
            });
            let memory = known.map(|known| known.memory.clone()).unwrap_or_default();
            Ok(Slot { segment, stamp, keeps_filters, memory })
        };
        segments.into_iter().enumerate().map(slot).collect()
    }

    /// Does some work on a snapshot, and again if it fails and the files have changed.
    pub fn read<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T, JournalError>) -> Result<T, JournalError> {
        let mut snapshot = self.snapshot()?;
        for _ in 1..MOST_TRIES {
            let error = match work(&snapshot) {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            // A file that was changed in place leaves the folder's stamp as it was.
            self.state.lock().listed = None;
            let old = std::mem::replace(&mut snapshot, self.snapshot()?);
            if old.files().eq(snapshot.files()) {
                return Err(error);
            }
        }
        work(&snapshot)
    }
}

impl Snapshot {
    /// The term's entries in the segment at this place in `slots`, oldest first.
    pub fn find(&self, at: usize, subject: Subject, term: i64) -> Result<(Extent, Vec<Entry>), JournalError> {
        let next = self.slots.get(at + 1).map_or(Next::Unsynced(&self.synced), |next| Next::Segment(&next.segment));
        self.slots[at].find(subject, term, next)
    }

    fn files(&self) -> impl Iterator<Item = (&Segment, Option<Stamp>)> {
        self.slots.iter().map(|slot| (&slot.segment, slot.stamp))
    }
}
