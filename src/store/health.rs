//! How the store's commits are going, for probes, metrics and `sayso status`.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::StoreError;

pub struct Health {
    /// While this is set, the replica may be behind the authority.
    fault: Mutex<Option<StoreError>>,
    failures: AtomicU64,
    commits: AtomicU64,
    tries: AtomicU64,
    current_at: Mutex<Instant>,
    has_been_current: AtomicBool,
}

impl Health {
    pub(super) fn new(has_been_current: bool) -> Self {
        Self {
            fault: Mutex::default(),
            failures: AtomicU64::new(0),
            commits: AtomicU64::new(0),
            tries: AtomicU64::new(0),
            current_at: Mutex::new(Instant::now()),
            has_been_current: has_been_current.into(),
        }
    }

    pub(super) fn succeeded(&self) {
        *self.current_at.lock() = Instant::now();
        self.has_been_current.store(true, Ordering::Relaxed);
        let was_failing = self.fault.lock().take().is_some();
        if was_failing {
            tracing::info!("the store works again");
        }
    }

    pub(super) fn committed(&self, tries: u32) {
        self.commits.fetch_add(1, Ordering::Relaxed);
        self.tries.fetch_add(tries.into(), Ordering::Relaxed);
    }

    /// How many commits have changed the state, and how often their transactions were run to that end.
    pub fn commits_and_tries(&self) -> (u64, u64) {
        (self.commits.load(Ordering::Relaxed), self.tries.load(Ordering::Relaxed))
    }

    pub(super) fn failed(&self, error: &StoreError) {
        self.failures.fetch_add(1, Ordering::Relaxed);
        let was_failing = self.fault.lock().replace(error.clone()).is_some();
        if !was_failing {
            tracing::error!(%error, "the store is failing; guarded calls are refused until it recovers");
        }
    }

    /// One transaction failed, and the store goes on.
    pub(super) fn job_failed(&self, error: &StoreError) {
        self.failures.fetch_add(1, Ordering::Relaxed);
        tracing::error!(%error, "a transaction failed");
    }

    pub(super) fn fault(&self) -> Option<StoreError> {
        self.fault.lock().clone()
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    pub fn has_been_current(&self) -> bool {
        self.has_been_current.load(Ordering::Relaxed)
    }

    /// The time since the replica was last known to be current.
    pub fn replica_age(&self) -> Duration {
        self.current_at.lock().elapsed()
    }
}
