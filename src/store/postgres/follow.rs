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

const PAGE: &str = "select * from sayso.follow($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";

/// What a replica holds: every commit up to a place in the database's order, and its own sidecar's later ones.
#[derive(Clone)]
pub struct Revision {
    pub fleet: String,
    pub sequence: u64,
    pub hash: String,
    /// The chain of the sidecar's commits, and its last event that the replica has.
    pub chain: String,
    pub event: u64,
    /// The end of that chain. It is unknown while a commit whose answer was lost has no place.
    pub head: Option<Head>,
}

/// Whose replica it is.
pub struct Follower<'a> {
    pub agent: &'a str,
    pub sidecar: &'a str,
}

impl Revision {
    pub fn position(&self) -> Position {
        let source = format!("{SOURCE}{}/{}", self.fleet, self.hash);
        Position { source, sequence: self.sequence, own: Some((self.chain.clone(), self.event)) }
    }

    /// `None` if the replica has never been current with a database.
    pub fn at(position: &Position, sidecar: &str) -> Option<Self> {
        let (fleet, hash) = position.source.strip_prefix(SOURCE)?.split_once('/')?;
        let chain = chain_of(fleet, sidecar);
        let event = position.own.as_ref().filter(|(own, _)| *own == chain).map_or(0, |(_, event)| *event);
        Some(Self { fleet: fleet.into(), sequence: position.sequence, hash: hash.into(), chain, event, head: None })
    }

    /// The revision at the end of a page's changes, for a replica that had its own commits up to `event`.
    fn of(row: &Row, sidecar: &str, event: u64) -> Result<Self, StoreError> {
        let fleet: String = row.try_get("fleet")?;
        let head = match row.try_get::<_, Option<i64>>("sequence")? {
            Some(0) => Some(Head::EMPTY),
            Some(_) => Some(rows::head(row)?),
            None => None,
        };
        Ok(Self {
            chain: chain_of(&fleet, sidecar),
            fleet,
            sequence: rows::unsigned(row, "revision")?,
            hash: row.try_get("order_hash")?,
            event: head.map_or(event, |head| head.sequence),
            head,
        })
    }
}

/// A restored database has a new name, so its sidecars begin new chains.
pub fn chain_of(fleet: &str, sidecar: &str) -> String {
    format!("{fleet}-{sidecar}")
}

pub fn is_fleet_position(position: &Position) -> bool {
    position.source.starts_with(SOURCE)
}

/// The position of a replica that has been current, but now holds no state that the database ever had. Its next load
/// is a snapshot.
pub fn unknown_position() -> Position {
    Position { source: format!("{SOURCE}/"), sequence: 0, own: None }
}

impl Follower<'_> {
    pub fn follow(&self, connection: &mut Connection, replica: &Replica, now: Time) -> Result<Revision, StoreError> {
        if let Some(from) = replica.position()?.and_then(|position| Revision::at(&position, self.sidecar)) {
            if let Some(revision) = self.load(connection, replica, Some(from), now)? {
                return Ok(revision);
            }
            tracing::warn!("the database's changes do not go on from the local replica, so it is loaded afresh");
        }
        // The snapshot must have this sidecar's own commits too.
        connection.place_pending()?;
        replica.forget_recent();
        self.load(connection, replica, None, now)?
            .ok_or_else(|| StoreError::Failed("the database changed its history while it was read".into()))
    }

    /// Loads the changes after `from`, or else the live state. The replica is never emptied first, so its freezes stay
    /// in force meanwhile. Returns `None` if the database's history does not continue from what the replica has seen.
    pub fn load(
        &self,
        connection: &mut Connection,
        replica: &Replica,
        from: Option<Revision>,
        now: Time,
    ) -> Result<Option<Revision>, StoreError> {
        let is_snapshot = from.is_none();
        let mut after = from.as_ref().map_or((-1, 0), |from| (from.sequence as i64, i32::MAX));
        let mut floor = from.as_ref().map(|from| from.sequence);
        let event = from.as_ref().map_or(0, |from| from.event);
        let mut last_seen = from;
        let mut live = HashSet::new();
        loop {
            let (fleet, sequence, hash) =
                last_seen.as_ref().map_or(("", 0, ""), |seen| (&seen.fleet, seen.sequence as i64, &seen.hash));
            let rows = connection.query(
                PAGE,
                &[
                    &fleet,
                    &sequence,
                    &hash,
                    &after.0,
                    &after.1,
                    &is_snapshot,
                    &(PAGE_ROWS as i64),
                    &(PAGE_BYTES as i64),
                    &self.agent,
                    &self.sidecar,
                    &(event as i64),
                ],
            )?;
            let Some(first) = rows.first() else { return Ok(None) };
            let revision = Revision::of(first, self.sidecar, event)?;
            let has_missed = rows::unsigned(first, "pruned")? > *floor.get_or_insert(revision.sequence);
            let is_ahead = revision.event < event;
            if has_missed || is_ahead || (last_seen.is_some() && !first.try_get::<_, bool>("continues")?) {
                return Ok(None);
            }

            let mut view = replica.view()?;
            let mut bytes = 0;
            for row in &rows {
                let Some(body) = row.try_get::<_, Option<&[u8]>>("body")? else { break };
                after = (row.try_get("at")?, row.try_get("ordinal")?);
                bytes += body.len();
                let key: &str = row.try_get("key")?;
                if row.try_get("is_payload")? {
                    view.store_payload(key.rsplit('/').next().unwrap_or(key), body)?;
                } else if apply(&mut view, key, body, row.try_get("is_listed")?, is_snapshot)? && is_snapshot {
                    live.insert(key.to_owned());
                }
            }
            if rows.len() < PAGE_ROWS && bytes < PAGE_BYTES {
                if is_snapshot {
                    view.keep_only(&live, now)?;
                }
                return replica.apply(view, Some(&revision.position())).map(|()| Some(revision));
            }
            let was_current = replica.position()?.as_ref().is_some_and(is_fleet_position);
            replica.apply(view, was_current.then(unknown_position).as_ref())?;
            last_seen = Some(revision);
        }
    }
}

/// Returns whether the replica keeps the record. It must keep one that the archive's lists lack.
fn apply(view: &mut View, key: &str, body: &[u8], is_listed: bool, is_snapshot: bool) -> Result<bool, StoreError> {
    let stored = view.draft.get(key)?;
    // Watchers are not told a second time of an unchanged record, nor of all that has closed in the last day.
    if stored.as_ref().is_some_and(|stored| stored == body) {
        return Ok(true);
    }
    let record: Record = serde_json::from_slice(body)?;
    let is_kept = record.is_live() || !is_listed;
    view.write(record, is_kept)?;
    if is_snapshot && !is_kept && stored.is_none() {
        view.changed.pop();
    }
    Ok(is_kept)
}
