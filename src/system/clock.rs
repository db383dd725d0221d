//! This machine's clock. Time limits run on `store::Clock` instead.

use chrono::{SubsecRound, Utc};
use sayso_core::time::Time;

/// To the microsecond, which is what the journal keeps.
pub fn now() -> Time {
    Utc::now().trunc_subsecs(6)
}
