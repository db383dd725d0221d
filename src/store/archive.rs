//! Records that are no longer live. The replica drops them, and they are read from the authority until their time is up.

use std::collections::HashMap;

use sayso_core::{approval::Approval, digest::sha256, time::Time};

use super::{Record, StoreError, view::Found};

/// It holds at least every record that is not [`Record::is_live`], as last committed, until its `forget_time`.
pub trait Archive: Send + Sync {
    /// The record with this key, unless it is live.
    fn record(&self, key: &str) -> Found<Option<Record>>;

    /// Some of the approvals in one of the [`Record::lists`], in any order.
    fn approvals(&self, list: &str, pick: Pick) -> Found<Vec<Approval>>;

    /// The encoded payloads of the first of these approvals, up to a few MiB. One that is gone is empty.
    fn payloads(&self, ids: Vec<String>) -> Found<HashMap<String, Vec<u8>>>;
}

/// Stands for the archive of a database that is known to be away, so that readers do not wait for it.
pub struct Away;

impl Away {
    fn fail<T>() -> Found<T> {
        Err(StoreError::Failed(
            "closed approvals and other agents' calls cannot be read while the database is away".into(),
        ))
    }
}

impl Archive for Away {
    fn record(&self, _: &str) -> Found<Option<Record>> {
        Self::fail()
    }

    fn approvals(&self, _: &str, _: Pick) -> Found<Vec<Approval>> {
        Self::fail()
    }

    fn payloads(&self, _: Vec<String>) -> Found<HashMap<String, Vec<u8>>> {
        Self::fail()
    }
}

/// Which part of a list to read. A list is in the order of its entries' times.
#[derive(Clone, Copy)]
pub enum Pick {
    /// Those with the latest time.
    Last,
    /// The first `count` at or after `time`, and any more that have the same time as the last of them.
    From { time: Time, count: usize },
}

/// A name as an index or a lock knows it. Whoever reads by it must allow for another name with the same number.
pub fn number_of(name: &str) -> i64 {
    u64::from_str_radix(&sha256(name)[..16], 16).unwrap_or_default().cast_signed()
}
