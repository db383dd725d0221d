//! Time, as the whole crate counts it. Pure code is handed the time; it never asks.

use chrono::{DateTime, SubsecRound, Utc};

pub type Time = DateTime<Utc>;
pub type Span = chrono::TimeDelta;

/// This machine's time, to the microsecond, which is what the journal keeps.
pub fn now() -> Time {
    Utc::now().trunc_subsecs(6)
}
