//! Bounds how fast an agent can fill the store by raising calls, which it could cancel and raise again for ever.

use parking_lot::Mutex;
use sayso_core::time::{Span, Time};

/// The time in which an empty budget fills again.
const PERIOD: Span = Span::minutes(10);
/// Roughly what an approval takes besides its payload.
const OVERHEAD: usize = 512;

/// A token bucket of bytes, kept as the time at which it is full again.
#[derive(Default)]
pub struct RaiseBudget(Mutex<Time>);

impl RaiseBudget {
    /// Takes the room for one approval out of `max_bytes`, or says how long until there is some.
    pub fn take(&self, payload_bytes: usize, max_bytes: u64, now: Time) -> Result<(), Span> {
        let share = ((payload_bytes + OVERHEAD) as f64 / max_bytes as f64).min(1.0);
        let cost = Span::microseconds((share * PERIOD.as_seconds_f64() * 1e6) as i64);
        let mut full_time = self.0.lock();
        // The clock may have been set back since the last call.
        *full_time = (*full_time).clamp(now, now + PERIOD);
        let excess = *full_time + cost - (now + PERIOD);
        if excess > Span::zero() {
            return Err(excess);
        }
        *full_time += cost;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn it_fills_again_at_an_even_rate() {
        let budget = RaiseBudget::default();
        let take_a_quarter = |second| budget.take(1024 - OVERHEAD, 4096, at(second));
        assert_eq!([0; 4].map(take_a_quarter), [Ok(()); 4]);
        assert_eq!(
            [0, 149, 150, 150].map(take_a_quarter).map(Result::err),
            [Some(150), Some(1), None, Some(150)].map(|wait| wait.map(Span::seconds))
        );
        assert_eq!(take_a_quarter(-9000), Err(Span::seconds(150)));
    }
}
