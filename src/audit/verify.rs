//! Checks a journal offline.

use std::{io, path::Path};

use serde::Serialize;

use super::{JournalError, Reader};

/// What an unbroken chain held.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub chain: String,
    pub events: u64,
    /// Above 1 where retention has removed older events.
    pub first_sequence: u64,
    pub last_sequence: u64,
    pub last_hash: String,
    /// Checks that retention has taken from between the events that remain.
    pub thinned_checks: u64,
    /// The last line is incomplete: a crash, or a sidecar that is writing it now.
    pub torn_end: bool,
}

pub fn verify(dir: &Path) -> Result<Report, JournalError> {
    let mut reader = Reader::new(dir, 0);
    let mut report = Report::default();
    while let Some(link) = reader.next(u64::MAX)? {
        if report.events == 0 {
            (report.chain, report.first_sequence) = (reader.event()?.chain, link.sequence);
        }
        report.events += 1;
        report.last_sequence = link.sequence;
        report.last_hash = String::from_utf8_lossy(&link.hash).into_owned();
    }
    if report.events == 0 {
        return Err(io::Error::new(io::ErrorKind::NotFound, "the folder holds no journal").into());
    }
    report.thinned_checks = report.last_sequence - report.first_sequence + 1 - report.events;
    report.torn_end = !reader.line().is_empty();
    Ok(report)
}
