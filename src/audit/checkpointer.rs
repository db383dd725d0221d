//! Decides when the journal gets its next signed checkpoint.

use std::{
    io,
    time::{Duration, Instant},
};

use super::{Journal, chain::Head};
use crate::identity::SigningKey;

const INTERVAL_AFTER_CHANGE: Duration = Duration::from_secs(5);
/// Retention keeps checkpoints when it removes the checks around them, so a stream of reads is signed less often.
pub const INTERVAL_AFTER_READ: Duration = Duration::from_secs(60);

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
        let period = if head.retained == self.signed.retained { INTERVAL_AFTER_READ } else { INTERVAL_AFTER_CHANGE };
        // An error can be dropped here, because `Journal::fault` reports a failed write.
        if head != self.signed
            && self.signed_at.elapsed() >= period
            && let Ok(next) = Self::start(journal, key)
        {
            *self = next;
        }
    }
}
