//! Reads other agents' payloads, over a connection that is opened only once one is needed.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;

use super::{Target, connection::Connection};
use crate::store::{StoreError, payloads::RemotePayloads};

/// How long to wait for the connection to be free.
const LOCK_TIMEOUT: Duration = Duration::from_millis(400);

pub struct DatabasePayloads(Mutex<Connection>);

impl DatabasePayloads {
    pub fn new(target: Target) -> std::io::Result<Self> {
        Ok(Self(Mutex::new(Connection::new(target, true)?)))
    }
}

impl RemotePayloads for DatabasePayloads {
    fn fetch(&self, ids: Vec<String>) -> Result<HashMap<String, Vec<u8>>, StoreError> {
        let busy = || StoreError::Failed("the database is slow or away".into());
        let mut connection = self.0.try_lock_for(LOCK_TIMEOUT).ok_or_else(busy)?;
        connection.discard_if_closed();
        let rows = connection.query("select * from sayso.payloads($1)", &[&ids])?;
        rows.iter().map(|row| Ok((row.try_get("id")?, row.try_get("body")?))).collect()
    }
}
