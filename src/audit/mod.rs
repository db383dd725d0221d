//! The audit: events, the journal that chains them, and the ways to read and verify it.
//!
//! The journal is also where a lone sidecar commits its state. `docs/audit.md` has the format.

mod batch;
mod bundle;
mod chain;
mod checkpoint;
mod checkpointer;
mod event;
mod gzip;
mod index;
mod journal;
mod journal_source;
mod pager;
mod query;
mod reader;
mod retention;
mod segment;
mod segment_writer;
mod terms;
mod verify;

use std::{io, path::PathBuf};

pub use batch::{Batch, Written};
pub use bundle::{Bundle, BundlePage};
pub use chain::Head;
pub use checkpointer::Checkpointer;
pub use event::{Event, Inputs};
pub use index::{IndexKey, Search};
pub use journal::Journal;
pub use journal_source::JournalSource;
pub use pager::{Opened, Page, Source, Start, StreamError, pages};
pub use query::{Filter, Query, Rights};
pub use reader::Reader;
pub use verify::{FleetReport, FleetVerifier, MOST_FOLLOWER_LAG, Report, Trust, verify};

/// The journal's format. Each segment's first line states it.
const FORMAT: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{}:{line}: {problem}", file.display())]
    Damaged { file: PathBuf, line: u64, problem: String },
    #[error("{0}")]
    Untrusted(String),
    #[error("the journal has format {0}, and this Sayso reads up to {FORMAT}: run a newer Sayso")]
    Newer(u32),
    #[error("retention removed events before they were read")]
    Overtaken,
}

#[cfg(test)]
mod tests;
