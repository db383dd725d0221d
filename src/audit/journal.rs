//! The writing end of the journal, which orders appends, syncs and the change to a new segment.
//!
//! Whichever thread has events appends them itself, because handing them to another would cost more than the write.
//! Syncs run on other threads, and hold up an append only while a segment is being closed.

use std::{
    fs, io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use sayso_core::{digest::new_secret, policy::Retention, time::Time};
use tokio::sync::watch;

use super::{
    Event, FORMAT, JournalError,
    chain::{Head, Unsealed},
    checkpoint::Checkpoint,
    index::Catalog,
    retention,
    segment::{Segment, sync_dir},
    segment_writer::{Fault, LineBoundary, SegmentWriter, rewrite},
};
use crate::{identity::SigningKey, proto::EventKind, system::stall::StallTimer};

pub struct Journal {
    dir: PathBuf,
    chain: String,
    writer: Mutex<SegmentWriter>,
    /// This lock is held for the length of a sync, and is taken before `writer`.
    durable: Mutex<Durable>,
    synced: watch::Sender<u64>,
    pub(super) catalog: Catalog,
    /// A copy of the writer's fault, which can be read while a stuck write holds the writer's lock.
    fault: Mutex<Option<String>>,
    writing: StallTimer,
    syncing: StallTimer,
    /// The segment that it was opened in has an older format, so another must begin before anything is written.
    pub is_outdated: bool,
}

/// How much of the current segment is known to be on the disk.
struct Durable {
    end: LineBoundary,
    /// Whether the folder has been synced since the segment was created in it.
    has_directory_entry: bool,
}

impl Journal {
    /// Opens or creates the journal in `dir`. It checks the newest segment, and cuts a torn end.
    pub fn open(dir: &Path) -> Result<Self, JournalError> {
        fs::create_dir_all(dir)?;
        let mut segments = Segment::list(dir)?;
        while let Some(newest) = segments.pop() {
            match newest.header()? {
                Some(header) if !newest.thinned && !newest.compressed => {
                    let writer = SegmentWriter::resume(&newest, &header)?;
                    return Ok(Self {
                        is_outdated: header.format < FORMAT,
                        ..Self::assemble(dir, header.chain, writer)?
                    });
                }
                // A crash came between creating the file and writing its first line.
                None if !newest.compressed && (!segments.is_empty() || newest.first == 1) => {
                    fs::remove_file(&newest.path)?
                }
                _ => return Err(newest.open()?.damaged("the newest segment is missing or empty")),
            }
        }
        let chain = new_secret()?[..16].to_owned();
        let writer = SegmentWriter::create(dir, &chain, Head::EMPTY, Event::new(EventKind::Checkpoint))?;
        sync_dir(&dir.join(".."))?;
        Ok(Self::assemble(dir, chain, writer)?)
    }

    fn assemble(dir: &Path, chain: String, writer: SegmentWriter) -> io::Result<Self> {
        writer.file.sync_data()?;
        sync_dir(dir)?;
        let durable = Mutex::new(Durable { end: writer.end, has_directory_entry: true });
        let synced = watch::Sender::new(writer.end.head.sequence);
        Ok(Self {
            dir: dir.to_owned(),
            chain,
            catalog: Catalog::new(dir, writer.end.head),
            writer: Mutex::new(writer),
            durable,
            synced,
            fault: Mutex::default(),
            writing: StallTimer::default(),
            syncing: StallTimer::default(),
            is_outdated: false,
        })
    }

    fn with_writer<T>(&self, change: impl FnOnce(&mut SegmentWriter) -> T) -> T {
        let mut writer = self.writer.lock();
        let outcome = self.writing.time(|| change(&mut writer));
        *self.fault.lock() = writer.fault.as_ref().map(|fault| fault.message().to_owned());
        outcome
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The name of this journal's chain, which is also the sidecar's.
    pub fn chain(&self) -> &str {
        &self.chain
    }

    /// Watches the sequence of the last event that is on the disk.
    pub fn synced(&self) -> watch::Receiver<u64> {
        self.synced.subscribe()
    }

    /// Why events cannot be recorded, if they cannot.
    pub fn fault(&self) -> Option<String> {
        self.writing.fault().or_else(|| self.syncing.fault()).or_else(|| self.fault.lock().clone())
    }

    /// Hands the events to the operating system, all or none.
    pub fn append(&self, events: &[Event]) -> io::Result<()> {
        self.append_groups(&Unsealed::group(events)?)
    }

    /// Appends the groups in one write. A crash may keep some of them and lose the rest.
    pub(super) fn append_groups(&self, events: &Unsealed) -> io::Result<()> {
        self.with_writer(|writer| writer.append(&self.chain, events))
    }

    /// Appends a signature over all that came before, and returns the new end of the chain.
    pub fn checkpoint(&self, key: &SigningKey) -> io::Result<Head> {
        self.with_writer(|writer| {
            let signature = key.sign(&Checkpoint::of(&self.chain, &writer.end.head))?;
            let event = Unsealed::group(&[Event { signature, ..Event::new(EventKind::Checkpoint) }])?;
            writer.append(&self.chain, &event).map(|()| writer.end.head)
        })
    }

    pub(super) fn head(&self) -> Head {
        self.writer.lock().end.head
    }

    /// Puts all that was appended on the disk, and returns the last event's sequence.
    pub fn sync(&self) -> io::Result<u64> {
        self.sync_locked(&mut self.durable.lock())
    }

    fn sync_locked(&self, durable: &mut Durable) -> io::Result<u64> {
        self.syncing.time(|| {
            let synced = self.check_file_is_in_place(durable).and_then(|()| self.sync_file(durable));
            synced.inspect_err(|error| self.with_writer(|writer| writer.fault = Some(Fault::Sync(error.to_string()))))
        })
    }

    fn sync_file(&self, durable: &mut Durable) -> io::Result<u64> {
        let (file, end, failed) = {
            let writer = self.writer.lock();
            (writer.file.clone(), writer.end, matches!(writer.fault, Some(Fault::Sync(_))))
        };
        if end != durable.end || failed {
            if failed {
                rewrite(&file, durable.end, end)?;
            }
            file.sync_data()?;
            if !durable.has_directory_entry {
                sync_dir(&self.dir)?;
            }
            if failed {
                self.with_writer(|writer| writer.fault = None);
            }
            self.catalog.note_sync(end.head, !durable.has_directory_entry);
            *durable = Durable { end, has_directory_entry: true };
            self.synced.send_replace(end.head.sequence);
        }
        Ok(end.head.sequence)
    }

    /// Writes to a file go on succeeding after someone has deleted, replaced or emptied it. A deleted segment is put
    /// back. The other two are errors, since what is there now may be evidence.
    fn check_file_is_in_place(&self, durable: &Durable) -> io::Result<()> {
        let (file, first) = {
            let writer = self.writer.lock();
            (writer.file.clone(), writer.first_sequence)
        };
        let path = Segment::new(&self.dir, first, false).path;
        let changed = |how| io::Error::other(format!("{} was {how} while in use; restart the sidecar", path.display()));
        if let Some(last) = durable.end.offset.checked_sub(1) {
            let mut byte = [0];
            if file.read_at(&mut byte, last)? == 0 || byte != *b"\n" {
                return Err(changed("cut"));
            }
        }
        match fs::metadata(&path) {
            Ok(found) if found.ino() == file.metadata()?.ino() => Ok(()),
            Ok(_) => Err(changed("replaced")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.with_writer(|writer| writer.restore(&self.dir, &path, &self.chain))
            }
            Err(error) => Err(error),
        }
    }

    /// After a failed write, tests whether the disk takes data again, and clears the fault if so.
    pub fn probe(&self) {
        self.with_writer(SegmentWriter::probe);
    }

    /// Whether the current segment is large or old enough to close.
    pub fn wants_rotation(&self, retention: Retention, now: Time) -> bool {
        let writer = self.writer.lock();
        let aged = writer.end.head.sequence > writer.first_sequence
            && now - writer.first_time >= retention::segment_age(retention);
        aged || writer.size_after_header() >= retention::segment_size(retention)
    }

    /// Starts a new segment with `header`, which restates whatever must outlive the older ones.
    pub fn rotate(&self, header: Event) -> io::Result<()> {
        let mut durable = self.durable.lock();
        self.sync_locked(&mut durable)?;
        self.with_writer(|writer| {
            // The old segment must be whole on the disk before a newer one can be.
            if writer.end != durable.end || writer.fault.is_some() {
                writer.finish()?;
            }
            let head = writer.end.head;
            *writer = SegmentWriter::create(&self.dir, &self.chain, head, header)?;
            *durable = Durable { end: LineBoundary { offset: 0, head }, has_directory_entry: false };
            io::Result::Ok(())
        })?;
        self.sync_locked(&mut durable).map(drop)
    }

    /// Applies retention. Age removes no event after `needed_after`.
    pub fn prune(&self, retention: Retention, needed_after: u64, now: Time) -> Result<(), JournalError> {
        let mut segments = Segment::list(&self.dir)?;
        // A segment may be removed only once the next one's first line, which restates live state, is on the disk.
        let synced = *self.synced.borrow();
        segments.retain(|segment| segment.first <= synced);
        retention::apply(&self.dir, &self.catalog, segments, retention, needed_after, now)?;
        Ok(self.catalog.remove_stale_indexes()?)
    }

    /// Indexes or compresses a sealed segment, if one is due. It must not run at the same time as `prune`.
    pub fn tend(&self) -> Result<(), JournalError> {
        self.catalog.tend(self.catalog.is_quiet()).map(drop)
    }

    /// Does all that `tend` would do in a journal that stays quiet. A damaged segment is left as it is.
    #[cfg(test)]
    pub fn settle(&self) {
        while !matches!(self.catalog.tend(true), Ok(false)) {}
    }

    /// The first event of the current segment.
    pub fn segment_start(&self) -> u64 {
        self.writer.lock().first_sequence
    }

    /// The first event that is still kept.
    pub fn oldest(&self) -> io::Result<u64> {
        Ok(Segment::list(&self.dir)?.first().map_or(1, |segment| segment.first))
    }
}
