//! Streams the audit a page at a time, so that a slow reader costs no memory.
//!
//! A `Source` knows how events are stored and how its cursors are spelled. Filtering, following and finding the last
//! few events are the same for every source, and are done here.

use std::{collections::VecDeque, sync::Arc};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use sayso_core::time::Time;

use super::{Event, Filter, JournalError, Query};

/// The last few events wait in memory until the end has been found. If they outgrow this, fewer are sent.
const MAX_BUFFERED_BYTES: usize = 8 << 20;

/// Events in order, each with the cursor that resumes after it. A page may be empty.
pub type Page = Vec<(Event, String)>;

/// The pages that answer a query.
pub type Pages = BoxStream<'static, Result<Page, StreamError>>;

/// Where a source begins to read.
pub enum Start {
    /// It begins after this cursor, or at the oldest event if the cursor is empty.
    After(String),
    /// It begins this many steps before the end. Each source chooses a step that is cheap for it to find.
    BeforeEnd(u64),
}

/// Reads one audit forwards. Its positions are numbers that only grow, and mean nothing else to the pager.
pub trait Source: Sized + Send + 'static {
    /// What the source reads from.
    type Audit: Send + Sync;
    /// What `fetch` hands to `decode`.
    type Chunk: Send + 'static;

    /// The source may skip events from before `since`, but need not.
    fn open(
        audit: Arc<Self::Audit>,
        start: Start,
        since: Option<Time>,
    ) -> impl Future<Output = Result<Opened<Self>, StreamError>> + Send;

    /// From now on, the source may skip events that do not match, but need not.
    fn narrow(&mut self, _: &Filter) {}

    /// The last position that has been read.
    fn position(&self) -> u64;

    /// Waits until there is more to read. `until` is `None` for a reader that follows the audit as it grows.
    fn fetch(&mut self, until: Option<u64>) -> impl Future<Output = Result<Self::Chunk, StreamError>> + Send;

    /// Returns the next events, none of them past `until`, and moves past them. It may block.
    fn decode(&mut self, chunk: Self::Chunk, until: u64) -> Result<Page, StreamError>;
}

/// A source that has found its start.
pub struct Opened<S: Source> {
    pub source: S,
    /// The position at which the audit ended when it was opened.
    pub end: u64,
    /// Whether `Start::BeforeEnd` passed over events that the reader might want.
    pub skipped_older: bool,
    /// A chunk that was fetched while opening. It is decoded at once, so that a bad cursor fails the call itself.
    pub first_chunk: Option<S::Chunk>,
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

impl From<tokio::task::JoinError> for StreamError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

/// Answers the query from a source of type `S`.
pub async fn pages<S: Source>(audit: Arc<S::Audit>, query: Query) -> Result<Pages, StreamError> {
    let Query { filter, cursor, last, follow } = query;
    let filter = Arc::new(filter);
    let (first_page, mut pager) = match last {
        0 => Pager::<S>::open(audit, Start::After(cursor), filter).await?,
        count => Pager::open_at_last(audit, count, filter).await?,
    };
    if follow {
        pager.until = None;
    }
    let rest = stream::try_unfold(pager, |pager| async move {
        if pager.is_done() { Ok(None) } else { pager.next().await.map(Some) }
    });
    Ok(stream::iter([Ok(first_page)]).chain(rest).boxed())
}

/// Each step takes the pager and hands it back, because decoding moves it to a thread that may block.
struct Pager<S> {
    source: S,
    filter: Arc<Filter>,
    /// The position at which to stop, or `None` to follow the audit as it grows.
    until: Option<u64>,
    skipped_older: bool,
}

impl<S: Source> Pager<S> {
    async fn open(audit: Arc<S::Audit>, start: Start, filter: Arc<Filter>) -> Result<(Page, Self), StreamError> {
        let Opened { mut source, end, skipped_older, first_chunk } = S::open(audit, start, filter.since).await?;
        source.narrow(&filter);
        let pager = Self { source, filter, until: Some(end), skipped_older };
        match first_chunk {
            Some(chunk) => pager.decode(chunk).await,
            None => Ok((Page::new(), pager)),
        }
    }

    /// Returns the last `count` matching events, and a pager at the end. The audit can only be read forwards, so this
    /// starts further and further back until it has enough.
    async fn open_at_last(
        audit: Arc<S::Audit>,
        count: usize,
        filter: Arc<Filter>,
    ) -> Result<(Page, Self), StreamError> {
        let mut steps = 1;
        loop {
            let mut last = LastEvents { limit: count, ..LastEvents::default() };
            let (mut page, mut pager) = Self::open(audit.clone(), Start::BeforeEnd(steps), filter.clone()).await?;
            last.extend(page);
            while !pager.is_done() {
                (page, pager) = pager.next().await?;
                last.extend(page);
            }
            if last.has_overflowed || !pager.skipped_older {
                return Ok((last.events.into(), pager));
            }
            steps *= 8;
        }
    }

    fn is_done(&self) -> bool {
        self.until.is_some_and(|end| self.source.position() >= end)
    }

    async fn next(mut self) -> Result<(Page, Self), StreamError> {
        let chunk = self.source.fetch(self.until).await?;
        self.decode(chunk).await
    }

    async fn decode(mut self, chunk: S::Chunk) -> Result<(Page, Self), StreamError> {
        tokio::task::spawn_blocking(move || {
            let mut page = self.source.decode(chunk, self.until.unwrap_or(u64::MAX))?;
            page.retain(|(event, _)| self.filter.matches(event));
            Ok((page, self))
        })
        .await?
    }
}

/// Keeps the newest of the events that it is given.
#[derive(Default)]
struct LastEvents {
    limit: usize,
    events: VecDeque<(Event, String)>,
    bytes: usize,
    /// Whether an older event has been dropped to make room.
    has_overflowed: bool,
}

impl LastEvents {
    fn extend(&mut self, page: Page) {
        for (event, cursor) in page {
            self.bytes += event.bulk();
            self.events.push_back((event, cursor));
            while (self.events.len() > self.limit || self.bytes > MAX_BUFFERED_BYTES)
                && let Some((oldest, _)) = self.events.pop_front()
            {
                self.bytes -= oldest.bulk();
                self.has_overflowed = true;
            }
        }
    }
}
