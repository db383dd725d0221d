//! Verifies a journal, whose signatures are events in the chain itself.

use std::{io, path::Path};

use sayso_core::time::Time;
use serde::Serialize;

use super::{
    chain::{ChainVerifier, SignatureError},
    trust::Trust,
};
use crate::{
    audit::{
        Event, JournalError, Reader,
        chain::{ChainLink, Head},
        checkpoint::Checkpoint,
        checkpointer::INTERVAL_AFTER_READ,
    },
    proto::EventKind,
};

/// What an unbroken chain held.
#[derive(Debug, Serialize)]
pub struct Report {
    pub chain: String,
    pub events: u64,
    /// This is above 1 if retention has removed older events.
    pub first_sequence: u64,
    pub first_time: Time,
    pub last_sequence: u64,
    pub last_hash: String,
    /// Checks that retention has taken from between the events that remain.
    pub thinned_checks: u64,
    /// The last line is incomplete: a crash, or a sidecar that is writing it now.
    pub torn_end: bool,
    /// The last event that a signature vouches for. It is `None` if no keys were given.
    pub signed_through: Option<u64>,
    /// The last event that a checkpoint kept elsewhere shows to be there.
    pub complete_through: Option<u64>,
}

pub fn verify(dir: &Path, trust: Option<&Trust>, now: Time) -> Result<Report, JournalError> {
    let mut reader = Reader::new(dir, 0);
    let first = reader.next(u64::MAX)?;
    let first = first.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the folder holds no journal"))?;
    let mut verifier = JournalVerifier::start(&first, reader.line(), trust).map_err(JournalError::Untrusted)?;
    while let Some(link) = reader.next(u64::MAX)? {
        verifier.add_line(&link, reader.line()).map_err(JournalError::Untrusted)?;
    }
    if let Some(trust) = trust {
        verifier.check_kept(trust).and_then(|()| verifier.check_end_is_signed(now)).map_err(JournalError::Untrusted)?;
    }
    let JournalVerifier { name, first_time, chain, signed_through, .. } = verifier;
    Ok(Report {
        chain: name,
        events: chain.events,
        first_sequence: first.sequence,
        first_time,
        last_sequence: chain.head.sequence,
        last_hash: String::from_utf8_lossy(&chain.head.hash).into_owned(),
        thinned_checks: chain.thinned_checks(),
        torn_end: !reader.line().is_empty(),
        signed_through,
        // A checkpoint's own event comes just after the events that it signs.
        complete_through: chain.kept_matched.last().map(|sequence| sequence + 1),
    })
}

struct JournalVerifier<'a> {
    name: String,
    first_time: Time,
    chain: ChainVerifier<'a>,
    has_keys: bool,
    signed_through: Option<u64>,
    /// The first line after the last signature.
    first_unsigned: Option<Vec<u8>>,
}

impl<'a> JournalVerifier<'a> {
    fn start(link: &ChainLink, line: &[u8], trust: Option<&'a Trust>) -> Result<Self, String> {
        let Event { chain: name, time: first_time, .. } = link.event(line)?;
        let chain = ChainVerifier::new(&name, Head::before(link), trust);
        let mut verifier =
            Self { name, first_time, chain, has_keys: trust.is_some(), signed_through: None, first_unsigned: None };
        verifier.add_line(link, line)?;
        Ok(verifier)
    }

    fn add_line(&mut self, link: &ChainLink, line: &[u8]) -> Result<(), String> {
        // The reader has already refused any gap outside a thinned segment, and named the file and the line.
        self.chain.follow(link, true)?;
        if !self.has_keys {
            return Ok(());
        }
        self.first_unsigned.get_or_insert_with(|| line.to_vec());
        // Every checkpoint is a retained event, so the other lines need not be parsed.
        if link.previous_retained.is_none() {
            return Ok(());
        }
        let event = link.event(line)?;
        // A segment's first line and the sidecar's own notices are the only checkpoints with no signature.
        let is_notice = event.format > 0 || !event.message.is_empty();
        if event.kind != EventKind::Checkpoint || (event.signature.is_empty() && is_notice) {
            return Ok(());
        }
        let sequence = link.sequence;
        let expected = Checkpoint::of(&self.name, &Head::before(link));
        self.chain.check_signature(&event.signature, &expected).map_err(|error| match error {
            SignatureError::Untrusted(why) => format!("the checkpoint at event {sequence} {why}"),
            SignatureError::Rewritten => {
                format!("the events before {sequence} are not the ones that were signed: they were rewritten")
            }
        })?;
        self.signed_through = Some(sequence);
        self.first_unsigned = None;
        Ok(())
    }

    /// Every kept checkpoint that has not expired must still be an event of the journal.
    fn check_kept(&self, trust: &Trust) -> Result<(), String> {
        let last = self.chain.head.sequence;
        if trust.kept_count() > 0 && trust.kept_of(&self.name).is_none() {
            return Err("the kept checkpoints are of another journal: this one replaced it".into());
        }
        if let Some(newest) = self.chain.kept_from(last).next_back() {
            return Err(format!("the journal was cut: it ends at event {last}, and once reached {}", newest + 1));
        }
        if self.chain.kept_from(self.chain.expired).count() != self.chain.kept_matched.len() {
            return Err("a kept checkpoint is not in the journal: it was cut, and then went on".into());
        }
        Ok(())
    }

    /// Whoever rewrites a journal can drop the checkpoints after the change, so only recent events may be unsigned.
    fn check_end_is_signed(&self, now: Time) -> Result<(), String> {
        let signed = self.signed_through.ok_or("no checkpoint is signed, so nothing is vouched for")?;
        let Some(line) = &self.first_unsigned else { return Ok(()) };
        let is_overdue =
            |event: Event| (now - event.time).abs().to_std().is_ok_and(|age| age > 2 * INTERVAL_AFTER_READ);
        if serde_json::from_slice(line).ok().is_none_or(is_overdue) {
            return Err(format!(
                "events {} to {} should have been signed by now: their checkpoints were removed, the sidecar \
                 crashed, or this is a copy of a journal in use. Those up to {signed} are as they were signed",
                signed + 1,
                self.chain.head.sequence
            ));
        }
        Ok(())
    }
}
