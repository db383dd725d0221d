//! Finds lines without reading the others. All of it is derived from the segments, and verification uses none of it.
//!
//! A segment has two indexes of one format. That of its *events* serves StreamAudit. That of its *records* serves a lone
//! sidecar's store, and is built from retained lines alone, so that a flood of reads does not slow it.
//!
//! `draft` builds an index in memory, and `table` is its file. `slot` has both for one segment, and `catalog` knows which
//! segments there are. `search` finds records, and `upkeep` does the work that nobody should wait for.

mod catalog;
mod draft;
mod search;
mod slot;
mod table;
#[cfg(test)]
mod tests;
mod upkeep;

use sayso_core::time::Time;

pub use self::search::Search;
pub(super) use self::{
    catalog::{Catalog, Snapshot},
    slot::Subject,
};
use super::{Event, chain::Head, segment::Place};

/// Something that a line can be found by. The two times, in microseconds, let a search choose without reading lines.
#[derive(Clone, Copy, Default)]
pub struct IndexKey {
    pub term: i64,
    pub time: i64,
    pub forget_time: i64,
}

/// Gives the keys of a retained event's records. Its results are stored, so a change to it needs a new `table::VERSION`.
pub type RecordKeys = fn(&Event) -> serde_json::Result<Vec<IndexKey>>;

/// One line that has a term. It is stored as protobuf.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(super) struct Entry {
    #[prost(uint64, tag = "1")]
    pub sequence: u64,
    #[prost(message, required, tag = "2")]
    place: Place,
    #[prost(int64, tag = "3")]
    time: i64,
    #[prost(int64, tag = "4")]
    forget_time: i64,
}

/// The part of the chain that an index covers.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// What the first line claims to follow.
    pub before: Head,
    /// In an index of records, this may stop at the last retained line.
    pub end: Head,
    start_time: Time,
    retained_bytes: u64,
}
