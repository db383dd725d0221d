//! Reading the audit by cursor, a page at a time, so that a slow reader costs no memory.

use std::sync::Arc;

use sayso_core::time::Time;

use super::{Event, Journal, JournalError, Reader, segment::Segment};
use crate::proto::EventKind;

/// How much of the journal one page looks at.
const PAGE_BYTES: usize = 256 * 1024;

/// Empty fields match everything.
#[derive(Clone, Default)]
pub struct Filter {
    pub since: Option<Time>,
    pub kinds: Vec<EventKind>,
    pub tool: String,
    pub requester: String,
    pub conversation: String,
    pub approval_id: String,
    pub agent: String,
    pub decision_id: String,
    /// Says which events the reader may see.
    pub rights: Option<Rights>,
}

pub type Rights = Arc<dyn Fn(&Event) -> bool + Send + Sync>;

impl Filter {
    pub fn matches(&self, event: &Event) -> bool {
        let fields = [
            (&self.tool, &event.tool),
            (&self.requester, &event.requester),
            (&self.conversation, &event.conversation),
            (&self.approval_id, &event.approval_id),
            (&self.agent, &event.agent),
            (&self.decision_id, &event.decision_id),
        ];
        fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && self.since.is_none_or(|since| event.time >= since)
            && self.rights.as_ref().is_none_or(|may_see| may_see(event))
    }
}

/// Where a stream begins.
#[derive(Clone)]
pub enum Start {
    /// After this cursor, or at the oldest event kept.
    After(String),
    /// This many files, or hundreds of bundles, before the end.
    Back(u64),
}

#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    #[error("after_cursor is not a cursor from this audit")]
    BadCursor,
    #[error("the events after this cursor are no longer kept; start again without a cursor")]
    Gone,
    #[error("the audit is damaged: {0}")]
    Damaged(String),
    #[error("cannot read the audit: {0}")]
    Unavailable(String),
}

impl From<JournalError> for StreamError {
    fn from(error: JournalError) -> Self {
        match error {
            JournalError::Overtaken => Self::Gone,
            JournalError::Io(error) => Self::Unavailable(error.to_string()),
            other => Self::Damaged(other.to_string()),
        }
    }
}

/// The matching events, each with its cursor. There may be none.
pub type Page = Vec<(Event, String)>;

pub struct JournalStream {
    journal: Arc<Journal>,
    state: Option<(Pager, Filter)>,
    /// Where to stop; `None` to follow.
    until: Option<u64>,
    /// `Start::Back` has left nothing out.
    pub is_whole: bool,
}

impl JournalStream {
    pub async fn open(journal: Arc<Journal>, start: Start, filter: Filter, follow: bool) -> Result<Self, StreamError> {
        blocking(move || {
            // Whatever was answered before this call is in the stream, unless the disk is failing.
            let end = journal.sync().unwrap_or_else(|_| *journal.synced().borrow());
            let mut pager =
                Pager::open(&journal, if let Start::After(cursor) = &start { cursor } else { "" }, filter.since)?;
            let is_whole = !matches!(start, Start::Back(files) if pager.skip_to_last(&journal, files)?);
            Ok(Self { journal, state: Some((pager, filter)), until: (!follow).then_some(end), is_whole })
        })
        .await
    }

    /// Goes on past the end at which it stopped.
    pub fn follow(&mut self) {
        self.until = None;
    }

    pub async fn next(&mut self) -> Result<Option<Page>, StreamError> {
        let is_done = |(pager, _): &(Pager, Filter)| self.until.is_some_and(|end| pager.last >= end);
        let Some((mut pager, filter)) = self.state.take_if(|state| !is_done(state)) else { return Ok(None) };
        let until = match self.until {
            Some(end) => end,
            None => self.journal.synced().wait_for(|synced| *synced > pager.last).await.map_or(0, |synced| *synced),
        };
        let (page, state) = blocking(move || Ok((pager.page(until, &filter)?, (pager, filter)))).await?;
        self.state = Some(state);
        Ok(Some(page))
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StreamError> + Send + 'static,
) -> Result<T, StreamError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StreamError::Unavailable(error.to_string()))?
}

pub(super) struct Pager {
    reader: Reader,
    chain: String,
    last: u64,
    /// The stream began among thinned segments and has not left them, so gaps are no surprise.
    expects_gaps: bool,
}

impl Pager {
    /// A cursor is `CHAIN.SEQUENCE`, with a `k` after it where its event came from a thinned segment.
    pub fn open(journal: &Journal, cursor: &str, since: Option<Time>) -> Result<Self, StreamError> {
        let (last, expects_gaps) = if cursor.is_empty() {
            (start_of(journal, since)?, true)
        } else {
            let place = cursor.strip_prefix(journal.chain()).and_then(|rest| rest.strip_prefix('.'));
            let place = place.ok_or(StreamError::BadCursor)?;
            let last: u64 = place.strip_suffix('k').unwrap_or(place).parse().map_err(|_| StreamError::BadCursor)?;
            if last > *journal.synced().borrow() {
                return Err(StreamError::BadCursor);
            }
            if journal.oldest().map_err(JournalError::Io)? > last + 1 {
                return Err(StreamError::Gone);
            }
            (last, place.ends_with('k'))
        };
        Ok(Self { reader: Reader::new(journal.dir(), last), chain: journal.chain().to_owned(), last, expects_gaps })
    }

    /// Moves on to the last few files, and says whether that passed over anything.
    fn skip_to_last(&mut self, journal: &Journal, files: u64) -> Result<bool, JournalError> {
        let segments = Segment::list(journal.dir())?;
        let start = segments
            .len()
            .checked_sub(files as usize)
            .filter(|index| *index > 0)
            .map(|index| segments[index].first - 1);
        let Some(start) = start.filter(|start| *start > self.last) else { return Ok(false) };
        self.reader = Reader::new(journal.dir(), start);
        self.last = start;
        Ok(true)
    }

    /// The next events up to `until`, which must be on the disk: a power cut must not undo a cursor.
    pub fn page(&mut self, until: u64, filter: &Filter) -> Result<Page, StreamError> {
        self.reader.refresh().map_err(JournalError::Io)?;
        let mut events = Vec::new();
        let mut read = 0;
        while read < PAGE_BYTES && self.last < until {
            let cut = || StreamError::Damaged(format!("the events after {} are missing", self.last));
            let link = self.reader.next(until)?.ok_or_else(cut)?;
            if link.sequence != self.last + 1 && !self.expects_gaps {
                return Err(StreamError::Gone);
            }
            self.last = link.sequence;
            self.expects_gaps &= self.reader.in_thinned_segment();
            read += self.reader.line().len();
            let event = self.reader.event()?;
            if filter.matches(&event) {
                events
                    .push((event, format!("{}.{}{}", self.chain, self.last, if self.expects_gaps { "k" } else { "" })));
            }
        }
        Ok(events)
    }
}

/// An event before which nothing is as late as `since`.
fn start_of(journal: &Journal, since: Option<Time>) -> Result<u64, JournalError> {
    let Some(since) = since else { return Ok(0) };
    let segments = Segment::list(journal.dir())?;
    let earlier = segments.partition_point(|segment| matches!(segment.header(), Ok(Some(first)) if first.time < since));
    Ok(earlier.checked_sub(1).map_or(0, |index| segments[index].first - 1))
}
