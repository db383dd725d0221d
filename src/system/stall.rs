//! Notices a disk operation that does not return.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A disk that has taken this long over one operation counts as failing until the operation ends.
const DEADLINE: Duration = Duration::from_secs(5);

/// Times one operation at a time, so that other threads can see that it is stuck.
#[derive(Default)]
pub struct StallTimer(Mutex<Option<Instant>>);

impl StallTimer {
    pub fn time<T>(&self, operation: impl FnOnce() -> T) -> T {
        *self.0.lock() = Some(Instant::now());
        let outcome = operation();
        *self.0.lock() = None;
        outcome
    }

    /// How long the operation in progress has taken. Zero if there is none.
    pub fn elapsed(&self) -> Duration {
        self.0.lock().map_or(Duration::ZERO, |began| began.elapsed())
    }

    pub fn fault(&self) -> Option<String> {
        (self.elapsed() > DEADLINE)
            .then(|| format!("the disk has not answered for over {} seconds", DEADLINE.as_secs()))
    }
}
