//! Indexes and compresses sealed segments, and removes the indexes of those that are gone. It runs between passes of
//! retention, on the same thread.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use super::{
    Catalog, Snapshot, Subject,
    slot::{FOLDER, Next, Slot, Stamp},
};
use crate::audit::{
    JournalError, gzip,
    retention::MOST_JOINED_BYTES,
    segment::{Segment, sync_dir},
};

/// The journal is quiet once no segment has been sealed for this long. Until then, segments of reads are left alone.
const QUIET_AFTER: Duration = Duration::from_secs(30);

impl Catalog {
    pub fn is_quiet(&self) -> bool {
        self.last_sealed().elapsed() >= QUIET_AFTER
    }

    /// Does at most one long job, and returns whether it did. A file on which a job fails is not tried again.
    pub fn tend(&self, is_quiet: bool) -> Result<bool, JournalError> {
        let snapshot = self.snapshot()?;
        let last_thinned = snapshot.slots.iter().rposition(|slot| slot.segment.thinned);
        for (at, slot) in snapshot.slots.iter().enumerate().rev() {
            let Some(Stamp { size, .. }) = slot.stamp else { continue };
            let is_large = size >= MOST_JOINED_BYTES;
            // Retention may yet add to the last thinned file.
            let may_grow = Some(at) == last_thinned && !is_large && !slot.segment.compressed;
            if may_grow || slot.memory.tended[usize::from(is_quiet)].swap(true, Ordering::Relaxed) {
                continue;
            }
            slot.drop_draft_of_events();
            let is_mostly_retained = self.retained_bytes(&snapshot, at)? >= size / 2 || slot.segment.thinned;
            if !slot.segment.compressed && (is_quiet || (is_large && is_mostly_retained)) {
                return self.compress(&slot.segment).map(|()| true);
            }
            if is_quiet {
                return snapshot.find(at, Subject::Events, 0).map(|_| true);
            }
        }
        Ok(false)
    }

    /// Asking builds the index of its records, so that the store seldom has to. A fleet's journal has none.
    fn retained_bytes(&self, snapshot: &Snapshot, at: usize) -> Result<u64, JournalError> {
        let Some(keys) = self.record_keys.get() else { return Ok(0) };
        Ok(snapshot.find(at, Subject::Records(*keys), 0)?.0.retained_bytes)
    }

    /// A crash leaves the segment in both forms. The plain one is then used, and compressed again.
    pub fn compress(&self, segment: &Segment) -> Result<(), JournalError> {
        let draft_path = self.dir.join("compressing.tmp");
        let mut draft = File::create(&draft_path)?;
        let target = segment.in_form(true);
        let written = gzip::compress(segment, &mut draft).and_then(|()| Ok(draft.sync_data()?));
        // Indexing the events also reads every line back before the original goes.
        written
            .and_then(|()| index_draft(&draft_path, &target, Subject::Events))
            .and_then(|()| self.publish(&draft_path, &target))
            .inspect_err(|_| drop(fs::remove_file(&draft_path)))?;
        self.change(|| fs::remove_file(&segment.path))?;
        sync_dir(&self.dir)?;
        Ok(self.remove_stale_indexes()?)
    }

    /// Gives a synced draft its name. Its records are indexed first, so that no search waits for that.
    pub fn publish(&self, draft: &Path, target: &Segment) -> Result<(), JournalError> {
        if let Some(keys) = self.record_keys.get() {
            // If this fails, the search that needs the index tries again and reports why.
            index_draft(draft, target, Subject::Records(*keys)).ok();
        }
        self.change(|| fs::rename(draft, &target.path))?;
        Ok(sync_dir(&self.dir)?)
    }

    pub fn remove_stale_indexes(&self) -> io::Result<()> {
        // The indexes are listed first, so that none is of a segment that was sealed after the segments were listed.
        let Ok(files) = fs::read_dir(self.dir.join(FOLDER)) else { return Ok(()) };
        let files = files.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
        let stems: HashSet<_> = self.snapshot()?.slots.iter().filter_map(Slot::stem).collect();
        let is_stale = |path: &&_| !stems.contains(&*Path::file_stem(path).unwrap_or_default().to_string_lossy());
        files.iter().map(|path| path.as_path()).filter(is_stale).try_for_each(fs::remove_file)
    }
}

fn index_draft(draft: &Path, target: &Segment, subject: Subject) -> Result<(), JournalError> {
    let segment = Segment { path: draft.to_owned(), ..target.clone() };
    let slot =
        Slot { segment, stamp: Some(Stamp::of(&draft.metadata()?)), keeps_filters: false, memory: Arc::default() };
    slot.find(subject, 0, Next::Unknown).map(drop)
}
