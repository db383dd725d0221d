//! Verifies one hash chain, wherever it is stored: its links, its signatures, and the checkpoints kept of it.

use std::collections::BTreeMap;

use super::trust::Trust;
use crate::audit::{
    chain::{ChainLink, Head},
    checkpoint::Checkpoint,
};

pub struct ChainVerifier<'a> {
    trust: Option<&'a Trust>,
    kept: &'a BTreeMap<u64, Checkpoint>,
    pub head: Head,
    /// How many events came before the first one that is still there.
    pub expired: u64,
    /// How many events have been followed.
    pub events: u64,
    /// The first event whose hash is not the one in a kept checkpoint.
    pub first_conflict: Option<u64>,
    /// The sequences of the kept checkpoints whose signatures the chain holds too, in order.
    pub kept_matched: Vec<u64>,
}

pub enum SignatureError {
    /// No trusted key made the signature. The text completes a sentence whose subject is what was signed.
    Untrusted(&'static str),
    /// The signature is good, but was made over other events.
    Rewritten,
}

impl<'a> ChainVerifier<'a> {
    /// Starts at `head`, which is taken on trust because retention may have removed the events before it.
    pub fn new(name: &str, head: Head, trust: Option<&'a Trust>) -> Self {
        static NONE_KEPT: BTreeMap<u64, Checkpoint> = BTreeMap::new();
        let kept = trust.and_then(|trust| trust.kept_of(name)).unwrap_or(&NONE_KEPT);
        Self { trust, kept, head, expired: head.sequence, events: 0, first_conflict: None, kept_matched: Vec::new() }
    }

    /// Moves on to the next event. If the chain is `thinned` here, checks may be missing before it.
    pub fn follow(&mut self, link: &ChainLink, thinned: bool) -> Result<(), String> {
        self.head = self.head.follow(link, thinned)?;
        self.events += 1;
        if self.kept.get(&link.sequence).is_some_and(|kept| kept.hash.as_bytes() != link.hash) {
            self.first_conflict.get_or_insert(link.sequence);
        }
        Ok(())
    }

    /// Moves over events that retention has removed. They count as thinned checks.
    pub fn skip_to(&mut self, head: Head) {
        self.head = head;
    }

    /// Checks that a trusted key signed `expected`. If no keys were given, there is nothing to check.
    /// Returns what a commit says that it follows.
    pub fn check_signature(
        &mut self,
        signature: &str,
        expected: &Checkpoint,
    ) -> Result<Option<String>, SignatureError> {
        let Some(trust) = self.trust else { return Ok(None) };
        let signed = trust.verify(signature).map_err(SignatureError::Untrusted)?;
        if signed != (Checkpoint { follows: signed.follows.clone(), ..expected.clone() }) {
            return Err(SignatureError::Rewritten);
        }
        if self.kept.get(&expected.sequence) == Some(&signed) {
            self.kept_matched.push(expected.sequence);
        }
        Ok(signed.follows)
    }

    /// How many events are missing between the start and the head.
    pub fn thinned_checks(&self) -> u64 {
        self.head.sequence - self.expired - self.events
    }

    /// The sequences of this chain's kept checkpoints, from `sequence` on.
    pub fn kept_from(&self, sequence: u64) -> impl DoubleEndedIterator<Item = u64> {
        self.kept.range(sequence..).map(|(sequence, _)| *sequence)
    }
}
