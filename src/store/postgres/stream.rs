//! The whole fleet's audit, by cursor. Every replica reads the same bundles in the same order.

use std::{sync::Arc, time::Duration};

use tokio_postgres::Row;

use super::{Shipper, Target, connection::Connection, head_of, schema};
use crate::{
    audit::{Bundle, Filter, Page, Start, StreamError},
    store::StoreError,
};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// For this sidecar's own events to arrive, and for a turn on its connection.
const PATIENCE: Duration = Duration::from_secs(3);

/// The next bundles, each with its place, and how the audit stood at that moment.
pub struct BundlePage {
    fleet: String,
    pub last: u64,
    /// The last place at which retention has removed events.
    pub trimmed: u64,
    pub bundles: Vec<(u64, Bundle)>,
}

impl BundlePage {
    fn read(connection: &mut Connection, from: u64) -> Result<Self, StoreError> {
        let rows = connection.query("select * from sayso.shelf($1)", &[&(from as i64)])?;
        let number = |row: &Row, name| row.try_get::<_, i64>(name).map(i64::unsigned_abs);
        let first = rows.first().ok_or_else(|| StoreError::Failed("the database has lost its head row".into()))?;
        let mut bundles = Vec::new();
        for row in rows.iter().filter(|row| number(row, "place").is_ok()) {
            let bundle = Bundle {
                chain: row.try_get("chain")?,
                end: head_of(row)?,
                signature: row.try_get("signature")?,
                time: row.try_get("time")?,
                lines: row.try_get("lines")?,
                thinned: row.try_get("thinned")?,
            };
            bundles.push((number(row, "place")?, bundle));
        }
        Ok(Self {
            fleet: first.try_get("fleet")?,
            last: number(first, "last")?,
            trimmed: number(first, "trimmed")?,
            bundles,
        })
    }
}

/// Hands `each` every bundles_page up to the audit's present end. It needs only the right to read.
pub fn read_bundles<E: From<StoreError>>(
    target: Target,
    mut each: impl FnMut(&BundlePage) -> Result<(), E>,
) -> Result<(), E> {
    let mut connection = Connection::new(target, false).map_err(StoreError::from)?;
    if schema::version(&mut connection)? == 0 {
        return Err(StoreError::Failed("no sidecar has used this database".into()).into());
    }
    let mut from = 1;
    let mut until = None;
    loop {
        let bundles_page = BundlePage::read(&mut connection, from)?;
        each(&bundles_page)?;
        match bundles_page.bundles.last() {
            Some((place, _)) if place < until.get_or_insert(bundles_page.last) => from = place + 1,
            _ => return Ok(()),
        }
    }
}

/// `FLEET.PLACE.SEQUENCE`: go on from that bundle, after that event in it. A `k` after it means that the
/// stream began among bundles that had lost events and has not left them, so gaps are no surprise.
struct Cursor {
    fleet: Option<String>,
    place: u64,
    after: u64,
    expects_gaps: bool,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let [fleet, place, after] = text.strip_suffix('k').unwrap_or(text).split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        let place = place.parse().ok().filter(|place| (1..i64::MAX as u64).contains(place))?;
        Some(Self {
            fleet: Some(fleet.to_owned()),
            place,
            after: after.parse().ok()?,
            expects_gaps: text.ends_with('k'),
        })
    }

    /// The matching events on the bundles_page, up to the bundle at `until`.
    fn pass(&mut self, bundles_page: BundlePage, until: u64, filter: &Filter) -> Result<Page, StreamError> {
        if *self.fleet.get_or_insert_with(|| bundles_page.fleet.clone()) != bundles_page.fleet
            || self.place > bundles_page.last + 1
        {
            return Err(StreamError::BadCursor);
        }
        if self.place <= bundles_page.trimmed && !self.expects_gaps {
            return Err(StreamError::Gone);
        }
        let mut page = Vec::new();
        for (place, bundle) in bundles_page.bundles.iter().take_while(|(place, _)| *place <= until) {
            let events = bundle.events().map_err(StreamError::Damaged)?;
            let last = events.last().map(|event| event.sequence);
            let after = if *place == self.place { self.after } else { 0 };
            for event in events.into_iter().filter(|event| event.sequence > after && filter.matches(event)) {
                let (place, after) =
                    if Some(event.sequence) == last { (place + 1, 0) } else { (*place, event.sequence) };
                page.push((
                    event,
                    format!(
                        "{}.{place}.{after}{}",
                        bundles_page.fleet,
                        if place <= bundles_page.trimmed { "k" } else { "" }
                    ),
                ));
            }
            self.place = place + 1;
            self.after = 0;
        }
        if bundles_page.bundles.last().is_none_or(|(place, _)| *place > until) {
            self.place = self.place.max(until.min(bundles_page.last) + 1);
            self.after = 0;
        }
        self.expects_gaps &= self.place <= bundles_page.trimmed;
        Ok(page)
    }
}

pub struct FleetStream {
    shipper: Arc<Shipper>,
    state: Option<(Cursor, Filter)>,
    /// The last bundle to send.
    until: u64,
    first_page: Option<Page>,
    /// `Start::Back` has left nothing out.
    pub is_whole: bool,
}

impl FleetStream {
    pub async fn open(shipper: Arc<Shipper>, start: Start, filter: Filter, follow: bool) -> Result<Self, StreamError> {
        shipper.flush(PATIENCE).await;
        let mut stream = Self { shipper, state: None, until: u64::MAX, first_page: None, is_whole: true };
        let cursor = if let Start::After(cursor) = &start
            && !cursor.is_empty()
        {
            Cursor::parse(cursor).ok_or(StreamError::BadCursor)?
        } else {
            let mut place = 1;
            if let Some(since) = filter.since {
                // `+ 0` keeps the planner on the index of times.
                let sql = "select coalesce(min(place + 0), (select place + 1 from sayso.head)) from sayso.bundles where time >= $1";
                place = stream
                    .ask(move |connection| Ok(connection.query_one(sql, &[&since])?.try_get::<_, i64>(0)?))
                    .await?
                    .unsigned_abs();
            }
            if let Start::Back(hundreds) = start {
                let last = stream
                    .ask(|connection| {
                        Ok(connection.query_one("select place from sayso.head", &[])?.try_get::<_, i64>(0)?)
                    })
                    .await?;
                let recent = last.unsigned_abs().saturating_sub(hundreds.saturating_mul(100));
                stream.is_whole = recent <= place;
                place = recent.max(place);
            }
            Cursor { fleet: None, place, after: 0, expects_gaps: true }
        };
        // The first page is read now, so that a bad cursor or an absent database fails the call itself.
        let from = cursor.place;
        let bundles_page = stream.ask(move |connection| BundlePage::read(connection, from)).await?;
        stream.state = Some((cursor, filter));
        stream.until = if follow { u64::MAX } else { bundles_page.last };
        stream.first_page = Some(stream.pass(bundles_page).await?);
        Ok(stream)
    }

    /// Goes on past the end at which it stopped.
    pub fn follow(&mut self) {
        self.until = u64::MAX;
    }

    pub async fn next(&mut self) -> Result<Option<Page>, StreamError> {
        if let Some(page) = self.first_page.take() {
            return Ok(Some(page));
        }
        let Some(from) = self.state.as_ref().map(|(cursor, _)| cursor.place).filter(|from| *from <= self.until) else {
            return Ok(None);
        };
        loop {
            match self.ask(move |connection| BundlePage::read(connection, from)).await {
                Ok(bundles_page) if bundles_page.last + 1 != from || self.is_another(&bundles_page) => {
                    return self.pass(bundles_page).await.map(Some);
                }
                // One that follows outlasts an outage.
                Err(error) if self.until < u64::MAX => return Err(error),
                _ => tokio::time::sleep(POLL_EVERY).await,
            }
        }
    }

    fn is_another(&self, bundles_page: &BundlePage) -> bool {
        self.state.as_ref().is_some_and(|(cursor, _)| cursor.fleet.as_ref() != Some(&bundles_page.fleet))
    }

    async fn pass(&mut self, bundles_page: BundlePage) -> Result<Page, StreamError> {
        let (Some((mut cursor, filter)), until) = (self.state.take(), self.until) else { return Ok(Page::new()) };
        let passed =
            tokio::task::spawn_blocking(move || (cursor.pass(bundles_page, until, &filter), (cursor, filter))).await;
        let (page, state) = passed.map_err(|error| StreamError::Unavailable(error.to_string()))?;
        self.state = Some(state);
        page
    }

    async fn ask<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StreamError> {
        let turn = tokio::time::timeout(PATIENCE, self.shipper.line.clone().lock_owned()).await;
        let mut line = turn.map_err(|_| StreamError::Unavailable("the database is slow or away".into()))?;
        let answer = tokio::task::spawn_blocking(move || {
            line.connection.freshen();
            query(&mut line.connection)
        });
        let answer = answer.await.map_err(|error| StreamError::Unavailable(error.to_string()))?;
        answer.map_err(|error| StreamError::Unavailable(error.to_string()))
    }
}
