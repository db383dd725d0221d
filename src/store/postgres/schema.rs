//! Creates and migrates the schema, safely when many sidecars start at once.

use super::connection::Connection;
use crate::store::StoreError;

/// Each takes the schema from the version before it to its own, and sets `head.version`.
const MIGRATIONS: [&str; 2] = [include_str!("schema/1.sql"), include_str!("schema/2.sql")];

pub fn migrate(connection: &mut Connection) -> Result<(), StoreError> {
    if version(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    // The lock's number is "sayso" in ASCII, which no other program is likely to use.
    connection.execute(
        "begin isolation level read committed; set local idle_in_transaction_session_timeout = '5s';
        select pg_advisory_xact_lock(495639622511)",
    )?;
    let mut steps = || {
        // Even with `if not exists`, creating it takes a right that the owner of a ready-made schema need not have.
        if connection.query("select from pg_namespace where nspname = 'sayso'", &[])?.is_empty() {
            connection.execute("create schema sayso")?;
        }
        for migration in &MIGRATIONS[version(connection)?..] {
            connection.execute_migration(migration)?;
        }
        connection.execute("commit")
    };
    steps().inspect_err(|_| connection.close())
}

/// Returns zero if there is no schema yet.
pub fn version(connection: &mut Connection) -> Result<usize, StoreError> {
    if connection.query("select from pg_tables where schemaname = 'sayso' and tablename = 'head'", &[])?.is_empty() {
        return Ok(0);
    }
    check_version(connection.query_one("select version from sayso.head", &[])?.try_get(0)?)
}

/// Refuses a schema that is newer than this program.
pub fn check_version(version: i32) -> Result<usize, StoreError> {
    usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len()).ok_or_else(|| {
        let newest = MIGRATIONS.len();
        StoreError::Misconfigured(format!(
            "the database has schema version {version}, and this Sayso knows up to {newest}: run a newer Sayso"
        ))
    })
}
