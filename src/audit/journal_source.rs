//! The pager's source for a lone sidecar: its journal.
//!
//! A position is an event's sequence, and a step back from the end is one segment. A cursor is `CHAIN.SEQUENCE`, with a
//! `k` after it if its reader expects gaps.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sayso_core::time::Time;

use super::{
    Filter, Journal, JournalError, Opened, Page, Reader, Source, Start, StreamError,
    index::{Snapshot, Subject},
    segment::Segment,
    terms::decision_term,
};

/// How much of the journal one page covers.
const PAGE_BYTES: usize = 256 * 1024;
/// A page that has to build indexes ends after this long, so that the work stops soon after its reader has gone.
const PAGE_TIME: Duration = Duration::from_millis(100);

pub struct JournalSource {
    journal: Arc<Journal>,
    reader: Reader,
    /// The reader began among thinned segments and has not left them, so missing checks are no error.
    expects_gaps: bool,
    /// Only events with this term are wanted. It is `None` once the index is of no more use.
    term: Option<i64>,
}

impl JournalSource {
    /// Starts after the cursor. If that is empty, it starts at the last segment that began before `since`.
    pub(super) fn at(journal: Arc<Journal>, cursor: &str, since: Option<Time>) -> Result<Self, StreamError> {
        let (after, expects_gaps) =
            if cursor.is_empty() { (position_before(&journal, since)?, true) } else { parse_cursor(&journal, cursor)? };
        Ok(Self { reader: Reader::new(journal.dir(), after), journal, expects_gaps, term: None })
    }

    /// Moves on to the last `count` segments, and returns whether that skipped anything.
    fn skip_to_last(&mut self, count: u64) -> Result<bool, JournalError> {
        let segments = Segment::list(self.journal.dir())?;
        let index = segments.len().checked_sub(count as usize).filter(|index| *index > 0);
        let after = index.map(|index| segments[index].first - 1);
        let Some(after) = after.filter(|after| *after > self.position()) else { return Ok(false) };
        self.reader = Reader::new(self.journal.dir(), after);
        Ok(true)
    }

    fn cursor(&self) -> String {
        format!("{}.{}{}", self.journal.chain(), self.position(), if self.expects_gaps { "k" } else { "" })
    }

    /// Reads a page through the index. It stops short of anything amiss, so that the scan finds and reports that.
    fn look_up(&mut self, term: i64, until: u64) -> Page {
        let journal = self.journal.clone();
        let began = Instant::now();
        let mut page = Page::new();
        let mut room = PAGE_BYTES;
        let outcome = journal.catalog.read(|snapshot| {
            let containing = snapshot.slots.iter().rposition(|slot| slot.segment.first <= self.position() + 1);
            for at in containing.unwrap_or(0)..snapshot.slots.len() {
                if !self.look_up_in(snapshot, at, (term, until), &mut page, &mut room)? || self.position() >= until {
                    break;
                }
                if room == 0 || (began.elapsed() >= PAGE_TIME && Some(at) != containing) {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        // A reader that follows the journal scans what is new, which is less work than indexing it line by line.
        self.term = self.term.filter(|_| matches!(outcome, Ok(true)));
        page
    }

    /// Adds one segment's events to the page, as far as there is room. Returns false if it has to be scanned.
    fn look_up_in(
        &mut self,
        snapshot: &Snapshot,
        at: usize,
        (term, until): (i64, u64),
        page: &mut Page,
        room: &mut usize,
    ) -> Result<bool, JournalError> {
        let slot = &snapshot.slots[at];
        let Segment { first, thinned, .. } = slot.segment;
        let position = self.position();
        if (thinned || first > position + 1) && !self.expects_gaps {
            return Ok(false);
        }
        let (extent, entries) = snapshot.find(at, Subject::Events, term)?;
        if let Some(head) = self.reader.head().filter(|_| first > position) {
            let skips_checks = (thinned || self.reader.in_thinned_segment())
                && first > position + 1
                && [head.hash, head.retained] == [extent.before.retained; 2];
            if head != extent.before && !skips_checks {
                return Ok(false);
            }
        }
        let expects_gaps = self.expects_gaps && (thinned || extent.end.sequence <= position);
        let mut open = None;
        for entry in entries.iter().filter(|entry| entry.sequence > position && entry.sequence <= until) {
            let lines = match &mut open {
                Some(lines) => lines,
                None => open.insert(slot.open()?),
            };
            let event = entry.read(lines)?;
            self.expects_gaps = expects_gaps;
            self.reader = Reader::new(self.journal.dir(), entry.sequence);
            page.push((event, self.cursor()));
            *room = room.saturating_sub(lines.line.len());
            if *room == 0 && entry.sequence < extent.end.sequence {
                return Ok(true);
            }
        }
        self.expects_gaps = expects_gaps;
        if extent.end.sequence > until {
            self.reader = Reader::new(self.journal.dir(), until);
        } else if extent.end.sequence >= position {
            self.reader = Reader::after_segment(self.journal.dir(), extent.end, thinned);
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl Source for JournalSource {
    type Audit = Journal;
    /// The last event that may be read. It must be on the disk, so that a power cut cannot undo a cursor.
    type Chunk = u64;

    async fn open(journal: Arc<Journal>, start: Start, since: Option<Time>) -> Result<Opened<Self>, StreamError> {
        tokio::task::spawn_blocking(move || {
            // The sync puts all that was answered before this call into the stream, unless the disk is failing.
            let end = journal.sync().unwrap_or_else(|_| *journal.synced().borrow());
            let (source, skipped_older) = match start {
                Start::After(cursor) => (Self::at(journal, &cursor, since)?, false),
                Start::BeforeEnd(segments) => {
                    let mut source = Self::at(journal, "", since)?;
                    let skipped_older = source.skip_to_last(segments)?;
                    (source, skipped_older)
                }
            };
            Ok(Opened { source, end, skipped_older, first_chunk: None })
        })
        .await?
    }

    fn narrow(&mut self, filter: &Filter) {
        self.term = decision_term(&filter.decision_id).or(filter.term());
    }

    fn position(&self) -> u64 {
        self.reader.after()
    }

    async fn fetch(&mut self, until: Option<u64>) -> Result<u64, StreamError> {
        let position = self.position();
        Ok(match until {
            Some(end) => end,
            None => self.journal.synced().wait_for(|synced| *synced > position).await.map_or(0, |synced| *synced),
        })
    }

    fn decode(&mut self, synced: u64, until: u64) -> Result<Page, StreamError> {
        let until = until.min(synced);
        if let Some(term) = self.term {
            return Ok(self.look_up(term, until));
        }
        self.reader.refresh().map_err(JournalError::Io)?;
        let mut page = Page::new();
        let mut bytes = 0;
        while bytes < PAGE_BYTES && self.position() < until {
            let previous = self.position();
            let missing = || StreamError::Damaged(format!("the events after {previous} are missing"));
            let link = self.reader.next(until)?.ok_or_else(missing)?;
            if link.sequence != previous + 1 && !self.expects_gaps {
                return Err(StreamError::Gone);
            }
            self.expects_gaps &= self.reader.in_thinned_segment();
            bytes += self.reader.line().len();
            page.push((self.reader.event()?, self.cursor()));
        }
        Ok(page)
    }
}

/// Returns the cursor's sequence, and whether its reader expects gaps.
fn parse_cursor(journal: &Journal, cursor: &str) -> Result<(u64, bool), StreamError> {
    let rest = cursor.strip_prefix(journal.chain()).and_then(|rest| rest.strip_prefix('.'));
    let rest = rest.ok_or(StreamError::BadCursor)?;
    let sequence: u64 = rest.strip_suffix('k').unwrap_or(rest).parse().map_err(|_| StreamError::BadCursor)?;
    if sequence > *journal.synced().borrow() {
        return Err(StreamError::BadCursor);
    }
    if journal.oldest().map_err(JournalError::Io)? > sequence + 1 {
        return Err(StreamError::Gone);
    }
    Ok((sequence, rest.ends_with('k')))
}

/// Returns a position up to which every event is earlier than `since`.
fn position_before(journal: &Journal, since: Option<Time>) -> Result<u64, JournalError> {
    let Some(since) = since else { return Ok(0) };
    let segments = Segment::list(journal.dir())?;
    let earlier = segments.partition_point(|segment| matches!(segment.header(), Ok(Some(first)) if first.time < since));
    Ok(earlier.checked_sub(1).map_or(0, |index| segments[index].first - 1))
}
