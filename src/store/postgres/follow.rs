//! Brings the replica forward from the database's changes, or from a snapshot of them.

use std::collections::HashSet;

use sayso_core::time::Time;
use tokio_postgres::Row;

use super::{connection::Connection, rows};
use crate::{
    audit::Head,
    store::{Record, Replica, StoreError, View, authority::Position},
};

const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 2 << 20;
const SOURCE: &str = "postgres/";

const PAGE: &str = "select * from sayso.follow($1, $2, $3, $4, $5, $6, $7, $8, $9)";

/// A state of the database.
#[derive(Clone)]
pub struct Revision {
    pub fleet: String,
    pub head: Head,
}

impl Revision {
    pub fn of(row: &Row) -> Result<Self, StoreError> {
        Ok(Self { fleet: row.try_get("fleet")?, head: rows::head(row)? })
    }

    pub fn position(&self) -> Position {
        Position { source: format!("{SOURCE}{}/{}", self.fleet, self.head.text()[0]), sequence: self.head.sequence }
    }
}

/// Returns the fleet and the hash in a position, or `None` if the replica has never been current with a database.
pub fn origin(position: &Position) -> Option<(&str, &str)> {
    position.source.strip_prefix(SOURCE)?.split_once('/')
}

pub fn is_fleet_position(position: &Position) -> bool {
    origin(position).is_some()
}

/// The position of a replica that has been current, but now holds no state that the database ever had. Its next load
/// is a snapshot.
pub fn unknown_position() -> Position {
    Position { source: format!("{SOURCE}/"), sequence: 0 }
}

/// Brings the replica up to date. Of the payloads, only this `agent`'s are loaded.
pub fn follow(connection: &mut Connection, replica: &Replica, agent: &str, now: Time) -> Result<Revision, StoreError> {
    let position = replica.position()?.filter(|position| origin(position).is_some());
    if let Some(position) = &position {
        if let Some(revision) = load(connection, replica, agent, Some(position), now)? {
            return Ok(revision);
        }
        tracing::warn!("the database's changes do not go on from the local replica, so it is loaded afresh");
    }
    load(connection, replica, agent, None, now)?
        .ok_or_else(|| StoreError::Failed("the database changed its history while it was read".into()))
}

/// Loads the changes after `from`, or else the live state. The replica is never emptied first, so its freezes stay in
/// force meanwhile. Returns `None` if the database's history does not continue from what the replica has seen.
fn load(
    connection: &mut Connection,
    replica: &Replica,
    agent: &str,
    from: Option<&Position>,
    now: Time,
) -> Result<Option<Revision>, StoreError> {
    let is_snapshot = from.is_none();
    let mut after = from.map_or((-1, 0), |from| (from.sequence as i64, i32::MAX));
    let mut last_seen = from.cloned();
    let mut floor = from.map(|from| from.sequence);
    let mut live = HashSet::new();
    loop {
        let (fleet, hash) = last_seen.as_ref().and_then(origin).unwrap_or_default();
        let sequence = last_seen.as_ref().map_or(0, |seen| seen.sequence as i64);
        let limits = [PAGE_ROWS as i64, PAGE_BYTES as i64];
        let rows = connection.query(
            PAGE,
            &[&fleet, &sequence, &hash, &after.0, &after.1, &is_snapshot, &limits[0], &limits[1], &agent],
        )?;
        let Some(first) = rows.first() else { return Ok(None) };
        let revision = Revision::of(first)?;
        let has_missed = rows::unsigned(first, "pruned")? > *floor.get_or_insert(revision.head.sequence);
        if has_missed || (last_seen.is_some() && !first.try_get::<_, bool>("continues")?) {
            return Ok(None);
        }

        let mut view = replica.view()?;
        let mut bytes = 0;
        for row in &rows {
            let Some(body) = row.try_get::<_, Option<&[u8]>>("body")? else { break };
            after = (row.try_get("at")?, row.try_get("ordinal")?);
            bytes += body.len();
            let key: &str = row.try_get("key")?;
            apply(&mut view, key, row.try_get("is_payload")?, body)?;
            live.extend(is_snapshot.then(|| key.to_owned()));
        }
        if rows.len() < PAGE_ROWS && bytes < PAGE_BYTES {
            if is_snapshot {
                view.keep_only(&live, now)?;
            }
            return replica.apply(view, Some(&revision.position())).map(|()| Some(revision));
        }
        let was_current = replica.position()?.is_some_and(|position| origin(&position).is_some());
        replica.apply(view, was_current.then(unknown_position).as_ref())?;
        last_seen = Some(revision.position());
    }
}

fn apply(view: &mut View, key: &str, is_payload: bool, body: &[u8]) -> Result<(), StoreError> {
    if is_payload {
        return view.store_payload(key.rsplit('/').next().unwrap_or(key), body);
    }
    // An unchanged record is skipped, so that watchers are not told of it a second time.
    if view.draft.get(key)?.is_some_and(|stored| stored == body) {
        return Ok(());
    }
    view.put(serde_json::from_slice::<Record>(body)?)
}
