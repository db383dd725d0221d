//! The pager's source for a fleet: the database, in which every sidecar reads the same bundles in the same order.
//!
//! A position is a bundle's number. A cursor is `FLEET.BUNDLE.SEQUENCE`, which resumes in that bundle after that event,
//! with a `k` after it if its reader expects gaps.

use std::{sync::Arc, time::Duration};

use sayso_core::time::Time;

use super::{Shipper, bundles, connection::Connection};
use crate::{
    audit::{BundlePage, Filter, Opened, Page, Source, Start, StreamError},
    store::StoreError,
};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// How long to wait for this sidecar's own events to be shipped, and for the shipper's connection to be free.
const TIMEOUT: Duration = Duration::from_secs(3);
/// The size of one step of `Start::BeforeEnd`.
const BUNDLES_PER_STEP: u64 = 100;

pub struct DatabaseSource {
    shipper: Arc<Shipper>,
    cursor: Cursor,
    /// Only bundles with this term are wanted.
    term: Option<i64>,
}

struct Cursor {
    /// A reader that came without a cursor learns this from its first page.
    fleet: Option<String>,
    /// The number of the next bundle to read.
    bundle: u64,
    /// The last event of that bundle which has been read, or zero.
    after: u64,
    /// The reader began among bundles that had lost events and has not left them, so missing events are no error.
    expects_gaps: bool,
}

impl Cursor {
    fn at(bundle: u64) -> Self {
        Self { fleet: None, bundle, after: 0, expects_gaps: true }
    }

    fn parse(text: &str) -> Option<Self> {
        let [fleet, bundle, after] = text.strip_suffix('k').unwrap_or(text).split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            fleet: Some(fleet.to_owned()),
            bundle: bundle.parse().ok().filter(|bundle| (1..i64::MAX as u64).contains(bundle))?,
            after: after.parse().ok()?,
            expects_gaps: text.ends_with('k'),
        })
    }

    fn move_to(&mut self, bundle: u64) {
        self.bundle = bundle;
        self.after = 0;
    }
}

impl Source for DatabaseSource {
    type Audit = Shipper;
    type Chunk = BundlePage;

    async fn open(shipper: Arc<Shipper>, start: Start, since: Option<Time>) -> Result<Opened<Self>, StreamError> {
        // The flush puts all that this sidecar answered before this call into the stream.
        shipper.flush(TIMEOUT).await;
        let (cursor, skipped_older) = match start {
            Start::After(cursor) if cursor.is_empty() => (Cursor::at(first_bundle(&shipper, since).await?), false),
            Start::After(cursor) => (Cursor::parse(&cursor).ok_or(StreamError::BadCursor)?, false),
            Start::BeforeEnd(steps) => {
                let first = first_bundle(&shipper, since).await?;
                let newest = query(&shipper, bundles::newest).await?;
                let recent = newest.saturating_sub(steps.saturating_mul(BUNDLES_PER_STEP));
                (Cursor::at(recent.max(first)), recent > first)
            }
        };
        let source = Self { shipper, cursor, term: None };
        let chunk = source.next_bundles().await?;
        Ok(Opened { source, end: chunk.newest, skipped_older, first_chunk: Some(chunk) })
    }

    fn narrow(&mut self, filter: &Filter) {
        self.term = filter.term();
    }

    fn position(&self) -> u64 {
        self.cursor.bundle - 1
    }

    async fn fetch(&mut self, until: Option<u64>) -> Result<BundlePage, StreamError> {
        loop {
            // Whoever follows the audit here should not wait for this sidecar's next shipment.
            if until.is_none() && self.shipper.backlog() > 0 {
                self.shipper.flush(POLL_EVERY).await;
            }
            match self.next_bundles().await {
                // A database that was restored or replaced counts as a change too, so that `decode` reports it.
                Ok(chunk) if chunk.newest != self.position() || self.cursor.fleet.as_ref() != Some(&chunk.fleet) => {
                    return Ok(chunk);
                }
                // Only a reader that follows the audit waits for an outage to end.
                Err(error) if until.is_some() => return Err(error),
                _ => tokio::time::sleep(POLL_EVERY).await,
            }
        }
    }

    fn decode(&mut self, chunk: BundlePage, until: u64) -> Result<Page, StreamError> {
        let BundlePage { fleet, newest, trimmed_through, bundles } = chunk;
        let cursor = &mut self.cursor;
        if *cursor.fleet.get_or_insert_with(|| fleet.clone()) != fleet || cursor.bundle > newest + 1 {
            return Err(StreamError::BadCursor);
        }
        if cursor.bundle <= trimmed_through && !cursor.expects_gaps {
            return Err(StreamError::Gone);
        }
        let spell = |bundle: u64, after: u64| {
            format!("{fleet}.{bundle}.{after}{}", if bundle <= trimmed_through { "k" } else { "" })
        };
        let mut page = Page::new();
        for (number, bundle) in bundles.iter().take_while(|(number, _)| *number <= until) {
            let events = bundle.events().map_err(StreamError::Damaged)?;
            let last = events.last().map(|event| event.sequence);
            let after = if *number == cursor.bundle { cursor.after } else { 0 };
            for event in events.into_iter().filter(|event| event.sequence > after) {
                let resume =
                    if Some(event.sequence) == last { spell(number + 1, 0) } else { spell(*number, event.sequence) };
                page.push((event, resume));
            }
            cursor.move_to(number + 1);
        }
        // Retention may have removed the last bundles that were wanted, and the reader must still get past them.
        if bundles.last().is_none_or(|(number, _)| *number > until) {
            cursor.move_to(cursor.bundle.max(until.min(newest) + 1));
        }
        cursor.expects_gaps &= cursor.bundle <= trimmed_through;
        Ok(page)
    }
}

impl DatabaseSource {
    async fn next_bundles(&self) -> Result<BundlePage, StreamError> {
        let from = self.cursor.bundle;
        let term = self.term;
        query(&self.shipper, move |connection| bundles::page(connection, from, term)).await
    }
}

async fn first_bundle(shipper: &Shipper, since: Option<Time>) -> Result<u64, StreamError> {
    let Some(since) = since else { return Ok(1) };
    query(shipper, move |connection| bundles::first_since(connection, since)).await
}

/// Readers borrow the shipper's connection, so that the number of connections does not grow with theirs.
pub(super) async fn query<T: Send + 'static>(
    shipper: &Shipper,
    work: impl FnOnce(&mut Connection) -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StreamError> {
    let locked = tokio::time::timeout(TIMEOUT, shipper.state.clone().lock_owned()).await;
    let mut state = locked.map_err(|_| StreamError::Unavailable("the database is slow or away".into()))?;
    let answer = tokio::task::spawn_blocking(move || {
        state.connection.discard_if_closed();
        work(&mut state.connection)
    });
    answer.await?.map_err(|error| StreamError::Unavailable(error.to_string()))
}
