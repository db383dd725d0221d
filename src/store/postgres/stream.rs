//! The whole fleet's audit, by cursor. Every replica reads the same bundles in the same order.

use std::{sync::Arc, time::Duration};

use tokio_postgres::Row;

use super::{Shipper, Target, head_of, link::Link, schema};
use crate::{
    audit::{Bundle, Filter, Page, Start, StreamError},
    store::StoreError,
};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// For this sidecar's own events to arrive, and for a turn on its connection.
const PATIENCE: Duration = Duration::from_secs(3);

/// The next bundles, each with its place, and how the audit stood at that moment.
pub struct Shelf {
    fleet: String,
    pub last: u64,
    /// The last place at which retention has removed events.
    pub trimmed: u64,
    pub bundles: Vec<(u64, Bundle)>,
}

impl Shelf {
    fn read(link: &mut Link, from: u64) -> Result<Self, StoreError> {
        let rows = link.query("select * from sayso.shelf($1)", &[&(from as i64)])?;
        let number = |row: &Row, name| row.try_get::<_, i64>(name).map(i64::unsigned_abs);
        let first = rows.first().ok_or_else(|| StoreError("the database has lost its head row".into()))?;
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

/// Hands `each` every shelf up to the audit's present end. It needs only the right to read.
pub fn read_bundles<E: From<StoreError>>(
    target: Target,
    mut each: impl FnMut(&Shelf) -> Result<(), E>,
) -> Result<(), E> {
    let mut link = Link::new(target, false).map_err(StoreError::from)?;
    if schema::version(&mut link)? == 0 {
        return Err(StoreError("no sidecar has used this database".into()).into());
    }
    let (mut from, mut until) = (1, None);
    loop {
        let shelf = Shelf::read(&mut link, from)?;
        each(&shelf)?;
        match shelf.bundles.last() {
            Some((place, _)) if place < until.get_or_insert(shelf.last) => from = place + 1,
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

    /// The matching events on the shelf, up to the bundle at `until`.
    fn pass(&mut self, shelf: Shelf, until: u64, filter: &Filter) -> Result<Page, StreamError> {
        if *self.fleet.get_or_insert_with(|| shelf.fleet.clone()) != shelf.fleet || self.place > shelf.last + 1 {
            return Err(StreamError::BadCursor);
        }
        if self.place <= shelf.trimmed && !self.expects_gaps {
            return Err(StreamError::Gone);
        }
        let mut page = Vec::new();
        for (place, bundle) in shelf.bundles.iter().take_while(|(place, _)| *place <= until) {
            let events = bundle.events().map_err(StreamError::Damaged)?;
            let (last, after) =
                (events.last().map(|event| event.sequence), if *place == self.place { self.after } else { 0 });
            for event in events.into_iter().filter(|event| event.sequence > after && filter.matches(event)) {
                let (place, after) =
                    if Some(event.sequence) == last { (place + 1, 0) } else { (*place, event.sequence) };
                page.push((
                    event,
                    format!("{}.{place}.{after}{}", shelf.fleet, if place <= shelf.trimmed { "k" } else { "" }),
                ));
            }
            (self.place, self.after) = (place + 1, 0);
        }
        if shelf.bundles.last().is_none_or(|(place, _)| *place > until) {
            (self.place, self.after) = (self.place.max(until.min(shelf.last) + 1), 0);
        }
        self.expects_gaps &= self.place <= shelf.trimmed;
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
                    .ask(move |link| Ok(link.query_one(sql, &[&since])?.try_get::<_, i64>(0)?))
                    .await?
                    .unsigned_abs();
            }
            if let Start::Back(hundreds) = start {
                let last = stream
                    .ask(|link| Ok(link.query_one("select place from sayso.head", &[])?.try_get::<_, i64>(0)?))
                    .await?;
                let recent = last.unsigned_abs().saturating_sub(hundreds.saturating_mul(100));
                (stream.is_whole, place) = (recent <= place, recent.max(place));
            }
            Cursor { fleet: None, place, after: 0, expects_gaps: true }
        };
        // The first page is read now, so that a bad cursor or an absent database fails the call itself.
        let from = cursor.place;
        let shelf = stream.ask(move |link| Shelf::read(link, from)).await?;
        (stream.state, stream.until) = (Some((cursor, filter)), if follow { u64::MAX } else { shelf.last });
        stream.first_page = Some(stream.pass(shelf).await?);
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
            match self.ask(move |link| Shelf::read(link, from)).await {
                Ok(shelf) if shelf.last + 1 != from || self.is_another(&shelf) => {
                    return self.pass(shelf).await.map(Some);
                }
                // One that follows outlasts an outage.
                Err(error) if self.until < u64::MAX => return Err(error),
                _ => tokio::time::sleep(POLL_EVERY).await,
            }
        }
    }

    fn is_another(&self, shelf: &Shelf) -> bool {
        self.state.as_ref().is_some_and(|(cursor, _)| cursor.fleet.as_ref() != Some(&shelf.fleet))
    }

    async fn pass(&mut self, shelf: Shelf) -> Result<Page, StreamError> {
        let (Some((mut cursor, filter)), until) = (self.state.take(), self.until) else { return Ok(Page::new()) };
        let passed = tokio::task::spawn_blocking(move || (cursor.pass(shelf, until, &filter), (cursor, filter))).await;
        let (page, state) = passed.map_err(|error| StreamError::Unavailable(error.to_string()))?;
        self.state = Some(state);
        page
    }

    async fn ask<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Link) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StreamError> {
        let turn = tokio::time::timeout(PATIENCE, self.shipper.line.clone().lock_owned()).await;
        let mut line = turn.map_err(|_| StreamError::Unavailable("the database is slow or away".into()))?;
        let answer = tokio::task::spawn_blocking(move || {
            line.link.freshen();
            query(&mut line.link)
        });
        let answer = answer.await.map_err(|error| StreamError::Unavailable(error.to_string()))?;
        answer.map_err(|error| StreamError::Unavailable(error.0))
    }
}
