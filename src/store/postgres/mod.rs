//! A fleet's authority, and its shared audit: PostgreSQL.
//!
//! A transaction runs on the local replica, and the database commits it only if nothing else has
//! changed since. That is one statement, so no lock waits on the network. Nothing is kept in a
//! session, so a pooler may stand between.

mod audit_source;
mod authority;
mod bundles;
mod connection;
mod error;
mod follow;
mod payloads;
mod rows;
mod schema;
mod shipper;
mod target;

pub(super) use self::follow::{is_fleet_position, unknown_position};
pub use self::{
    audit_source::DatabaseSource, authority::Postgres, bundles::read_bundles, shipper::Shipper, target::Target,
};
