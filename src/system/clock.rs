//! This machine's clock. Time limits run on `store::Clock` instead.

use chrono::{SubsecRound, Utc};
use sayso_core::time::Time;

/// Returns the time to the microsecond, which is the precision that the journal keeps.
pub fn now() -> Time {
    Utc::now().trunc_subsecs(6)
}
