//! Finds the lines that carry records, newest first. It never passes over a line that it should have found.

use std::{cell::RefCell, io};

use sayso_core::time::Time;

use super::{Entry, Extent, RecordKeys, Snapshot, Subject};
use crate::audit::{Event, Journal, JournalError, segment::SegmentReader};

/// A view of all that was synced when it began.
pub struct Search<'a> {
    snapshot: &'a Snapshot,
    keys: RecordKeys,
    /// The segment last read stays open, since the next line is often in the same compressed block.
    open: RefCell<Option<(usize, SegmentReader)>>,
}

/// A line that has a term, with the times of that [`super::IndexKey`].
pub struct Hit {
    slot: usize,
    entry: Entry,
}

impl Hit {
    pub fn time(&self) -> i64 {
        self.entry.time
    }

    pub fn forget_time(&self) -> i64 {
        self.entry.forget_time
    }
}

impl Journal {
    /// From now on, records are indexed by these keys. A journal has one such function, so later calls change nothing.
    pub fn index_records(&self, keys: RecordKeys) {
        self.catalog.record_keys.get_or_init(|| keys);
    }

    /// The work may run again, if retention replaces a file meanwhile.
    pub fn search<T>(&self, work: impl Fn(&Search<'_>) -> Result<T, JournalError>) -> Result<T, JournalError> {
        let keys = *self.catalog.record_keys.get().ok_or_else(|| io::Error::other("its records are not indexed"))?;
        self.catalog.read(|snapshot| work(&Search { snapshot, keys, open: RefCell::default() }))
    }
}

impl Search<'_> {
    /// The lines with this term, newest first. They end with the segment that was current at `since`, or where one is
    /// missing, since that may have held a later version of any record before it.
    pub fn hits(&self, term: i64, since: Time) -> impl Iterator<Item = Result<Hit, JournalError>> {
        let mut slot = self.snapshot.slots.len();
        let mut later: Option<Extent> = None;
        let mut entries = Vec::new();
        let hits = std::iter::from_fn(move || {
            loop {
                if let Some(entry) = entries.pop() {
                    return Some(Ok(Hit { slot, entry }));
                }
                if later.is_some_and(|later| later.start_time < since) {
                    return None;
                }
                slot = slot.checked_sub(1)?;
                let (extent, found) = match self.snapshot.find(slot, Subject::Records(self.keys), term) {
                    Ok(found) => found,
                    Err(error) => {
                        slot = 0;
                        return Some(Err(error));
                    }
                };
                // While a segment is being thinned, its retained lines are also at the end of the file before it.
                let is_thinned = self.snapshot.slots[slot].segment.thinned;
                let leads_to = |later: Extent| {
                    extent.end.retained == later.before.retained
                        || (is_thinned && extent.end.sequence > later.before.sequence)
                };
                if !later.is_none_or(leads_to) {
                    return None;
                }
                later = Some(extent);
                entries = found;
            }
        });
        hits.fuse()
    }

    pub fn read(&self, hit: &Hit) -> Result<Event, JournalError> {
        let mut lines = match self.open.take() {
            Some((slot, lines)) if slot == hit.slot => lines,
            _ => self.snapshot.slots[hit.slot].open()?,
        };
        let event = hit.entry.read(&mut lines)?;
        self.open.replace(Some((hit.slot, lines)));
        Ok(event)
    }
}
