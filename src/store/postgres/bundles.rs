//! The queries that read the database's bundles. The schema calls a bundle's number its `place`.

use sayso_core::time::Time;

use super::{Target, connection::Connection, rows, schema};
use crate::{
    audit::{Bundle, BundlePage},
    store::StoreError,
};

/// Reads the bundles that begin at the number `from`, as many as the database puts in a page. With a `term`, those
/// that are known to lack it are left out.
pub fn page(connection: &mut Connection, from: u64, term: Option<i64>) -> Result<BundlePage, StoreError> {
    // `shelf` is the stored name of the function that returns the next bundles.
    let found = match term {
        Some(term) => connection.query("select * from sayso.shelf($1, $2)", &[&(from as i64), &term])?,
        // A database of version 1, which may be verified as it is, knows only this form.
        None => connection.query("select * from sayso.shelf($1)", &[&(from as i64)])?,
    };
    let first = found.first().ok_or_else(|| StoreError::Failed("the database has lost its head row".into()))?;
    let mut bundles = Vec::new();
    for row in &found {
        // A page with no bundles still has one row, in which a bundle's columns are null.
        let Ok(number) = rows::unsigned(row, "place") else { continue };
        let bundle = Bundle {
            chain: row.try_get("chain")?,
            end: rows::head(row)?,
            signature: row.try_get("signature")?,
            time: row.try_get("time")?,
            lines: row.try_get("lines")?,
            thinned: row.try_get("thinned")?,
            // Version 1 has no such column.
            order_hash: row.try_get("order_hash").unwrap_or_default(),
        };
        bundles.push((number, bundle));
    }
    Ok(BundlePage {
        fleet: first.try_get("fleet")?,
        newest: rows::unsigned(first, "last")?,
        trimmed_through: rows::unsigned(first, "trimmed")?,
        bundles,
    })
}

/// Indexes some of the bundles that came without terms, and returns whether there may be more.
pub fn index_some(connection: &mut Connection) -> Result<bool, StoreError> {
    let first = connection.query_one("select min(place) as place from sayso.bundles where terms is null", &[])?;
    let Some(from) = first.try_get::<_, Option<i64>>("place")? else { return Ok(false) };
    let bundles = page(connection, from.unsigned_abs(), None)?.bundles;
    let places: Vec<_> = bundles.iter().map(|(place, _)| *place as i64).collect();
    let entries =
        bundles.iter().flat_map(|(place, bundle)| bundle.terms().into_iter().map(|term| (*place as i64, term)));
    let (owners, terms): (Vec<_>, Vec<_>) = entries.unzip();
    connection.query("select sayso.add_terms($1, $2, $3)", &[&places, &owners, &terms]).map(|_| true)
}

/// Returns the number of the first bundle that ends at or after `since`, or else that of the next one to arrive.
pub fn first_since(connection: &mut Connection, since: Time) -> Result<u64, StoreError> {
    // The `+ 0` keeps the planner on the index of times.
    let sql = "select coalesce(min(place + 0), (select place + 1 from sayso.head)) as place
        from sayso.bundles where time >= $1";
    rows::unsigned(&connection.query_one(sql, &[&since])?, "place")
}

/// Returns the number of the newest bundle.
pub fn newest(connection: &mut Connection) -> Result<u64, StoreError> {
    rows::unsigned(&connection.query_one("select place from sayso.head", &[])?, "place")
}

/// Hands `each` every page up to the audit's present end. It needs only the right to read.
pub fn read_bundles<E: From<StoreError>>(
    target: Target,
    mut each: impl FnMut(&BundlePage) -> Result<(), E>,
) -> Result<(), E> {
    let mut connection = Connection::new(target, false).map_err(StoreError::from)?;
    if schema::version(&mut connection)? == 0 {
        return Err(StoreError::Misconfigured("no sidecar has used this database".into()).into());
    }
    let mut from = 1;
    let mut until = None;
    loop {
        let page = page(&mut connection, from, None)?;
        each(&page)?;
        match page.bundles.last() {
            Some((number, _)) if number < until.get_or_insert(page.newest) => from = number + 1,
            _ => return Ok(()),
        }
    }
}
