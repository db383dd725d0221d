//! One segment and its two indexes, each of which is loaded or built when it is first needed.

use std::{
    fs::Metadata,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::Mutex;

use super::{
    Entry, Extent, RecordKeys,
    draft::{Draft, Goal},
    table::Table,
};
use crate::audit::{
    Event, JournalError,
    chain::Head,
    segment::{Segment, SegmentReader},
};

/// The folder of the indexes, within the journal's.
pub const FOLDER: &str = "index";

/// What an index is of.
#[derive(Clone, Copy)]
pub enum Subject {
    Events,
    Records(RecordKeys),
}

/// Tells one content of a sealed file from another. A rename keeps it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self { size: file.len(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

pub struct Slot {
    pub segment: Segment,
    /// `None` for the current segment.
    pub stamp: Option<Stamp>,
    pub keeps_filters: bool,
    /// This passes to the next listing of the same file.
    pub memory: Arc<Memory>,
}

#[derive(Default)]
pub struct Memory {
    events: Mutex<Index>,
    records: Mutex<Index>,
    /// Whether upkeep has had its turn at this file while the journal was busy, and while it was quiet.
    pub tended: [AtomicBool; 2],
}

#[derive(Default)]
struct Index {
    table: Option<Table>,
    draft: Draft,
}

/// What comes after a segment.
#[derive(Clone, Copy)]
pub enum Next<'a> {
    /// It is the current one, and is on the disk up to here.
    Unsynced(&'a Head),
    Segment(&'a Segment),
    Unknown,
}

impl Slot {
    /// What the names of its indexes' files begin with. They hold its stamp, so one that is out of date is never opened.
    pub fn stem(&self) -> Option<String> {
        let Stamp { size, modified: (seconds, nanos) } = self.stamp?;
        Some(format!("{:020}-{size}-{seconds}-{nanos}", self.segment.first))
    }

    fn path(&self, subject: Subject) -> PathBuf {
        let ending = if matches!(subject, Subject::Events) { "events" } else { "records" };
        let dir = self.segment.path.parent().unwrap_or(Path::new(""));
        dir.join(FOLDER).join(format!("{}.{ending}", self.stem().unwrap_or_default()))
    }

    /// Opens the file that was listed, and no other of that name.
    pub fn open(&self) -> io::Result<SegmentReader> {
        let lines = self.segment.open()?;
        if self.stamp.is_some() && self.stamp != Some(Stamp::of(&lines.metadata()?)) {
            return Err(io::Error::other(format!("{} changed while it was read", self.segment.path.display())));
        }
        Ok(lines)
    }

    /// The term's entries, oldest first.
    pub fn find(&self, subject: Subject, term: i64, next: Next<'_>) -> Result<(Extent, Vec<Entry>), JournalError> {
        let mut index =
            if matches!(subject, Subject::Events) { &self.memory.events } else { &self.memory.records }.lock();
        let Index { table, draft } = &mut *index;
        if table.is_none() && self.stamp.is_some() {
            *table = Table::open(&self.path(subject), self.keeps_filters);
        }
        if let Some(table) = table
            && let Some(entries) = table.find(term)
        {
            return Ok((table.extent, entries));
        }
        *table = None;
        let extent = self.complete(draft, subject, next)?;
        let entries = draft.entries.get(&term).cloned().unwrap_or_default();
        if self.stamp.is_some() {
            Table::write(&self.path(subject), draft, extent)?;
            *draft = Draft::default();
            *table = Table::open(&self.path(subject), self.keeps_filters);
        }
        Ok((extent, entries))
    }

    /// Frees what a query built while this was the current segment. Finishing it could mean parsing a flood of reads.
    pub fn drop_draft_of_events(&self) {
        self.memory.events.lock().draft = Draft::default();
    }

    fn complete(&self, draft: &mut Draft, subject: Subject, next: Next<'_>) -> Result<Extent, JournalError> {
        let is_of_events = matches!(subject, Subject::Events);
        match next {
            Next::Unsynced(synced) => {
                let goal = if is_of_events { Goal::Event(synced.sequence) } else { Goal::Retained(*synced) };
                return match draft.reaches(goal).or(draft.is_past(synced.sequence)) {
                    Some(extent) => Ok(extent),
                    None => draft.extend(self.open()?, subject, goal),
                };
            }
            // The next segment names this one's last retained event. After a flood of reads, that is its first line.
            Next::Segment(next) if !is_of_events && !self.segment.thinned => {
                if let Ok(Some(first)) = next.open()?.next()
                    && let Ok(extent) = draft.extend(self.open()?, subject, Goal::Retained(Head::before(&first)))
                {
                    return Ok(extent);
                }
                // Only checking every line tells damage here from a segment that is missing after it.
                *draft = Draft::default();
            }
            _ => {}
        }
        draft.extend(self.open()?, subject, Goal::EndOfFile).inspect_err(|_| *draft = Draft::default())
    }
}

impl Entry {
    /// Reads its line, and checks that against its own hash.
    pub fn read(&self, lines: &mut SegmentReader) -> Result<Event, JournalError> {
        lines.event_at(self.place, self.sequence)
    }
}
