//! Time, as the whole crate counts it. Pure code is handed the time; it never asks.

use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use parking_lot::Mutex;

pub type Time = DateTime<Utc>;
pub type Span = chrono::TimeDelta;

/// Now, to the microsecond, which is what the journal keeps.
pub fn now() -> Time {
    Utc::now().trunc_subsecs(6)
}

#[derive(Clone)]
pub enum Clock {
    System,
    /// It moves only when it is told to, as in a policy's tests.
    Scripted(Arc<Mutex<Time>>),
}

impl Clock {
    pub fn now(&self) -> Time {
        match self {
            Self::System => now(),
            Self::Scripted(time) => *time.lock(),
        }
    }
}
