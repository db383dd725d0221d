//! A fleet's authority, and its shared audit: PostgreSQL.
//!
//! A transaction runs on the local replica, and the database commits it only if nothing that it read has changed since.
//! The commit is one statement, so no lock is held across a round trip, except in a turn. Nothing is
//! kept in a session, so a connection pooler such as PgBouncer can be used.

mod archive;
mod audit_source;
mod authority;
mod bundles;
mod carry_over;
mod certificate;
mod commit;
mod connection;
mod error;
mod follow;
mod roster;
mod rows;
mod schema;
mod shipper;
mod target;
mod tls;

pub(super) use self::follow::{is_fleet_position, unknown_position};
pub use self::{
    audit_source::DatabaseSource, authority::Postgres, bundles::read_bundles, commit::Author, shipper::Shipper,
    target::Target,
};
