//! Reads the values that several queries return.

use tokio_postgres::Row;

use crate::{audit::Head, store::StoreError};

/// PostgreSQL has no unsigned integers, so counters are stored as `bigint`.
pub fn unsigned(row: &Row, column: &str) -> Result<u64, StoreError> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}

/// Reads the end of a chain from the columns `sequence`, `hash` and `lasting`.
pub fn head(row: &Row) -> Result<Head, StoreError> {
    let head = Head::from_text(unsigned(row, "sequence")?, row.try_get("hash")?, row.try_get("lasting")?);
    head.ok_or_else(|| StoreError::Failed("the database holds a hash that is malformed".into()))
}
