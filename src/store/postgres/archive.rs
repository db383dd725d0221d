//! A fleet's archive, and other agents' payloads, over a connection that is opened only once one is needed.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use sayso_core::approval::Approval;
use tokio_postgres::Row;

use super::{
    Target,
    connection::{Connection, Param},
};
use crate::store::{
    RealClock, Record, StoreError,
    archive::{Archive, Pick, number_of},
    view::Found,
};

/// How long to wait for the connection to be free.
const LOCK_TIMEOUT: Duration = Duration::from_millis(400);

pub struct DatabaseArchive {
    connection: Mutex<Connection>,
    clock: Arc<RealClock>,
    /// This sidecar has made a commit that may have no place yet, and so could not be read.
    may_lag: AtomicBool,
}

impl DatabaseArchive {
    pub fn new(target: Target, clock: Arc<RealClock>) -> std::io::Result<Self> {
        Ok(Self { connection: Mutex::new(Connection::new(target, true)?), clock, may_lag: AtomicBool::new(true) })
    }

    pub fn note_commit(&self) {
        self.may_lag.store(true, Ordering::SeqCst);
    }

    fn query(&self, sql: &str, params: &[&dyn Param]) -> Found<Vec<Row>> {
        let busy = || StoreError::Failed("the database is slow or away".into());
        let mut connection = self.connection.try_lock_for(LOCK_TIMEOUT).ok_or_else(busy)?;
        connection.discard_if_closed();
        if self.may_lag.swap(false, Ordering::SeqCst) {
            connection.place_pending().inspect_err(|_| self.note_commit())?;
        }
        connection.query(sql, params)
    }

    fn records(&self, sql: &str, params: &[&dyn Param]) -> Found<Vec<Record>> {
        let mut records = Vec::<Record>::new();
        for row in self.query(sql, params)? {
            records.extend(row.try_get::<_, Option<&[u8]>>(0)?.map(serde_json::from_slice).transpose()?);
        }
        Ok(records)
    }
}

impl Archive for DatabaseArchive {
    fn record(&self, key: &str) -> Found<Option<Record>> {
        // The database takes no text with a NUL in it, and no key has one.
        if key.contains('\0') {
            return Ok(None);
        }
        let now = self.clock.read().steady;
        let is_archived = |record: &Record| !record.is_live() && record.forget_time() > Some(now);
        Ok(self.records("select sayso.record($1)", &[&key])?.pop().filter(is_archived))
    }

    fn approvals(&self, list: &str, pick: Pick) -> Found<Vec<Approval>> {
        let (from, count) = match pick {
            Pick::Last => (None, 1),
            Pick::From { time, count } => (Some(time), count as i64),
        };
        let params: [&dyn Param; 4] = [&number_of(list), &from, &count, &self.clock.read().steady];
        let records = self.records("select sayso.listed($1, $2, $3, $4)", &params)?.into_iter();
        Ok(records.filter(|record| record.is_in(list)).filter_map(Record::into_approval).collect())
    }

    fn payloads(&self, ids: Vec<String>) -> Found<HashMap<String, Vec<u8>>> {
        let rows = self.query("select * from sayso.payloads($1)", &[&ids])?;
        rows.iter().map(|row| Ok((row.try_get("id")?, row.try_get("body")?))).collect()
    }
}
