//! Checks a journal offline: its chain and, given public keys, its signatures.

use std::{collections::BTreeMap, io, path::Path};

use sayso_core::{
    jwt::{KeySet, Unverified},
    time::Time,
};
use serde::Serialize;

use super::{
    Event, JournalError, Reader,
    chain::{ChainLink, Head},
    checkpoint::{AFTER_A_READ, Checkpoint},
};
use crate::proto::EventKind;

/// What is kept away from the journal, to check it by.
pub struct Trust {
    keys: KeySet,
    /// By chain and sequence.
    pub(super) kept: BTreeMap<(String, u64), Checkpoint>,
}

/// What an unbroken chain held.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub chain: String,
    pub events: u64,
    /// Above 1 where retention has removed older events.
    pub first_sequence: u64,
    pub first_time: Time,
    pub last_sequence: u64,
    pub last_hash: String,
    /// Checks that retention has taken from between the events that remain.
    pub thinned_checks: u64,
    /// The last line is incomplete: a crash, or a sidecar that is writing it now.
    pub torn_end: bool,
    /// The last event that a signature vouches for. `None` where no keys were given.
    pub signed_through: Option<u64>,
    /// The last event that a checkpoint kept elsewhere shows to be there.
    pub complete_through: Option<u64>,
}

impl Trust {
    pub fn new(keys: KeySet) -> Self {
        Self { keys, kept: BTreeMap::new() }
    }

    /// Adds a checkpoint that was kept elsewhere.
    pub fn keep(&mut self, signature: &str) -> Result<(), &'static str> {
        let checkpoint = self.open(signature)?;
        self.kept.insert((checkpoint.chain.clone(), checkpoint.sequence), checkpoint);
        Ok(())
    }

    pub(super) fn open(&self, signature: &str) -> Result<Checkpoint, &'static str> {
        self.keys.verify(signature).map_err(|failure| match failure {
            Unverified::UnknownKey => "is signed by a key that was not given; give every key that has been in use, as /.well-known/jwks.json lists them",
            _ => "has a bad signature",
        })
    }

    fn kept_of<'a>(&'a self, chain: &str) -> impl DoubleEndedIterator<Item = &'a Checkpoint> + use<'a> {
        self.kept.range((chain.to_owned(), 0)..=(chain.to_owned(), u64::MAX)).map(|(_, checkpoint)| checkpoint)
    }
}

/// Follows one chain, whose links have been checked.
struct Examiner<'a> {
    trust: Option<&'a Trust>,
    report: Report,
    /// The first line after the last signature.
    unsigned: Option<Vec<u8>>,
    kept_found: usize,
}

impl Examiner<'_> {
    fn line(&mut self, link: &ChainLink, line: &[u8]) -> Result<(), String> {
        let event =
            || serde_json::from_slice::<Event>(line).map_err(|_| format!("event {} is unreadable", link.sequence));
        if self.report.events == 0 {
            let Event { chain, time, .. } = event()?;
            self.report.chain = chain;
            self.report.first_time = time;
            self.report.first_sequence = link.sequence;
        }
        self.report.events += 1;
        self.report.last_sequence = link.sequence;
        self.report.last_hash = String::from_utf8_lossy(&link.hash).into_owned();
        let Some(trust) = self.trust else { return Ok(()) };
        self.unsigned.get_or_insert_with(|| line.to_vec());
        if link.previous_retained.is_none() {
            return Ok(());
        }

        let event = event()?;
        let here = Checkpoint::of(&self.report.chain, &Head::before(link));
        // A segment's first line and the sidecar's own notices are the only checkpoints with no signature.
        let is_notice = event.format > 0 || !event.message.is_empty();
        if event.kind != EventKind::Checkpoint || (event.signature.is_empty() && is_notice) {
            return Ok(());
        }
        let signed =
            trust.open(&event.signature).map_err(|why| format!("the checkpoint at event {} {why}", link.sequence))?;
        if signed != here {
            return Err(format!(
                "the events before {} are not the ones that were signed: they were rewritten",
                link.sequence
            ));
        }
        self.report.signed_through = Some(link.sequence);
        self.unsigned = None;
        if trust.kept.get(&(here.chain.clone(), here.sequence)) == Some(&here) {
            self.kept_found += 1;
            self.report.complete_through = Some(link.sequence);
        }
        Ok(())
    }

    fn finish(mut self, now: Time) -> Result<Report, String> {
        let Report { first_sequence: first, last_sequence: last, .. } = self.report;
        self.report.thinned_checks = last - first + 1 - self.report.events;
        let Some(trust) = self.trust else { return Ok(self.report) };

        let chain = &self.report.chain;
        match trust.kept_of(chain).next_back() {
            None if !trust.kept.is_empty() => {
                return Err("the kept checkpoints are of another journal: this one replaced it".into());
            }
            Some(newest) if newest.sequence >= last => {
                return Err(format!(
                    "the journal was cut: it ends at event {last}, and once reached {}",
                    newest.sequence + 1
                ));
            }
            _ => {}
        }
        if trust.kept_of(chain).filter(|kept| kept.sequence + 1 >= first).count() != self.kept_found {
            return Err("a kept checkpoint is not in the journal: it was cut, and then went on".into());
        }
        let signed = self.report.signed_through.ok_or("no checkpoint is signed, so nothing is vouched for")?;
        // Whoever rewrites a journal can drop the checkpoints after the change, so an end that should
        // have been signed by now is no small thing.
        let since = self.unsigned.and_then(|line| serde_json::from_slice::<Event>(&line).ok()).map(|event| event.time);
        if last > signed
            && since.is_none_or(|since| (now - since).abs().to_std().is_ok_and(|age| age > 2 * AFTER_A_READ))
        {
            return Err(format!(
                "events {} to {last} should have been signed by now: their checkpoints were removed, the sidecar \
                 crashed, or this is a copy of a journal in use. Those up to {signed} are as they were signed",
                signed + 1
            ));
        }
        Ok(self.report)
    }
}

pub fn verify(dir: &Path, trust: Option<&Trust>, now: Time) -> Result<Report, JournalError> {
    let mut reader = Reader::new(dir, 0);
    let mut examiner = Examiner { trust, report: Report::default(), unsigned: None, kept_found: 0 };
    while let Some(link) = reader.next(u64::MAX)? {
        examiner.line(&link, reader.line()).map_err(JournalError::Untrusted)?;
    }
    if examiner.report.events == 0 {
        return Err(io::Error::new(io::ErrorKind::NotFound, "the folder holds no journal").into());
    }
    examiner.report.torn_end = !reader.line().is_empty();
    examiner.finish(now).map_err(JournalError::Untrusted)
}
