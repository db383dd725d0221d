//! Signed checkpoints. A hash chain can be computed again by anyone; a signature over it cannot.

use std::{
    io,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{Journal, chain::Head};
use crate::identity::SigningKey;

/// Checkpoints outlast the checks around them, so a stream of reads is signed less often.
const AFTER_A_CHANGE: Duration = Duration::from_secs(5);
pub const AFTER_A_READ: Duration = Duration::from_secs(60);

/// The claims of a checkpoint's JWT: the end of a chain.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub chain: String,
    pub sequence: u64,
    pub hash: String,
    /// What vouches for the events that remain once checks have been thinned.
    #[serde(rename = "lasting")]
    retained: String,
}

impl Checkpoint {
    pub fn of(chain: &str, head: &Head) -> Self {
        let [hash, retained] = head.text().map(str::to_owned);
        Self { chain: chain.to_owned(), sequence: head.sequence, hash, retained }
    }
}

/// Signs a journal as it grows.
pub struct Checkpointer {
    signed: Head,
    signed_at: Instant,
}

impl Checkpointer {
    pub fn start(journal: &Journal, key: &SigningKey) -> io::Result<Self> {
        Ok(Self { signed: journal.checkpoint(key)?, signed_at: Instant::now() })
    }

    pub fn poll(&mut self, journal: &Journal, key: &SigningKey) {
        let head = journal.head();
        let period = if head.retained == self.signed.retained { AFTER_A_READ } else { AFTER_A_CHANGE };
        // A failure shows as the journal's fault.
        if head != self.signed
            && self.signed_at.elapsed() >= period
            && let Ok(next) = Self::start(journal, key)
        {
            *self = next;
        }
    }
}
