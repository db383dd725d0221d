//! A fleet's authority, and its shared audit: PostgreSQL.
//!
//! A transaction runs on the local replica, and the database commits it only if nothing else has
//! changed since. That is one statement, so no lock waits on the network. Nothing is kept in a
//! session, so a pooler may stand between.

mod authority;
mod connection;
mod error;
mod follow;
mod payloads;
mod schema;
mod shipper;
mod stream;
mod target;

pub(super) use self::follow::{is_fleet_position, unknown_position};
pub use self::{
    authority::Postgres,
    shipper::Shipper,
    stream::{FleetStream, read_bundles},
    target::Target,
};
use super::StoreError;
use crate::audit::Head;

/// The chain's end in a row's `sequence`, `hash` and `lasting`.
fn head_of(row: &tokio_postgres::Row) -> Result<Head, StoreError> {
    let head = Head::from_text(
        row.try_get::<_, i64>("sequence")?.unsigned_abs(),
        row.try_get("hash")?,
        row.try_get("lasting")?,
    );
    head.ok_or_else(|| StoreError::Failed("the database holds a hash that is malformed".into()))
}
