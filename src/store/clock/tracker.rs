//! Tells a clock that runs from one that has been set, by comparing it with the machine's uptime.

use sayso_core::time::{Span, Time};
use serde::{Deserialize, Serialize};

/// A smaller change is taken for drift, or for an error of measurement.
const TOLERANCE: Span = Span::seconds(1);
/// A step forward is believed once the clock has kept to it for this long.
const DOUBTED_FOR: Span = Span::hours(1);

/// The time, read in two ways. They differ only for a while after the clock has stepped forward.
#[derive(Clone, Copy)]
pub struct Reading {
    /// What the clock says. Approvals, grants and sessions end by it.
    pub now: Time,
    /// The same, less any step forward that is still in doubt. Freezes and limits end, and records are deleted, by it.
    pub steady: Time,
}

/// A step back, by which the deadlines that were set before it have yet to be moved.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setback {
    pub span: Span,
    /// It happened after this, by the clock as it is now.
    after: Time,
}

impl Setback {
    /// Whether deadlines that were moved at `moved`, perhaps by another sidecar, were moved for this step.
    pub fn is_answered_by(&self, moved: Time, now: Time) -> bool {
        (self.after - TOLERANCE..=now + TOLERANCE).contains(&moved)
    }
}

/// Stored as JSON in the state folder, so that a step while the sidecar is stopped shows too.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tracker {
    /// The clock's time at an uptime of zero.
    origin: Time,
    /// False while `origin` is only a guess from this machine's own clock.
    pub is_measured: bool,
    last_seen: Option<Time>,
    doubted: Span,
    /// The uptime at which the doubt ends.
    doubted_until: Span,
    pub setback: Option<Setback>,
}

impl Tracker {
    /// For a first start, or the first since the machine's own. Until the clock has been observed, the time that has
    /// passed since the `earlier` run is in doubt.
    pub fn new(guess: Time, uptime: Span, earlier: Option<Self>) -> Self {
        let last_seen = earlier.as_ref().and_then(|earlier| earlier.last_seen);
        Self {
            origin: guess - uptime,
            is_measured: false,
            last_seen,
            doubted: last_seen.map_or(Span::zero(), |seen| (guess - seen).max(Span::zero())),
            doubted_until: Span::MAX,
            setback: earlier.and_then(|earlier| earlier.setback),
        }
    }

    pub fn read(&self, uptime: Span) -> Reading {
        let now = self.origin + uptime;
        Reading { now, steady: now - self.doubt(uptime) }
    }

    fn doubt(&self, uptime: Span) -> Span {
        if uptime < self.doubted_until { self.doubted } else { Span::zero() }
    }

    /// The clock said `time` at some moment between two uptimes. Returns the step that it has made, if any.
    pub fn observe(&mut self, time: Time, asked: Span, answered: Span) -> Option<Span> {
        let last_seen = self.last_seen.replace(time).unwrap_or(time);
        let step = if self.is_measured {
            let origin = self.origin.clamp(time - answered, time - asked);
            origin - std::mem::replace(&mut self.origin, origin)
        } else {
            self.origin = time - (asked + answered) / 2;
            self.is_measured = true;
            self.doubted = Span::zero();
            (time - last_seen).min(Span::zero())
        };
        if step.abs() <= TOLERANCE {
            return None;
        }
        self.doubted = (self.doubt(answered) + step).max(Span::zero());
        self.doubted_until = answered + DOUBTED_FOR;
        if step < Span::zero() {
            let unanswered = self.setback.map_or(Span::zero(), |earlier| earlier.span);
            self.setback = Some(Setback { span: unanswered - step, after: last_seen + step });
        }
        Some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    /// Each pair is an uptime and what the clock said then, in seconds.
    fn tracked(observations: &[(i64, i64)]) -> Tracker {
        let mut tracker = Tracker::new(at(0), Span::zero(), None);
        for (uptime, time) in observations {
            tracker.observe(at(*time), Span::seconds(*uptime), Span::seconds(*uptime));
        }
        tracker
    }

    fn reading(tracker: &Tracker, uptime: i64) -> [Time; 2] {
        let Reading { now, steady } = tracker.read(Span::seconds(uptime));
        [now, steady]
    }

    #[test]
    fn a_step_forward_is_doubted_for_an_hour() {
        let tracker = tracked(&[(0, 0), (10, 5010)]);
        assert_eq!(reading(&tracker, 3609), [at(8609), at(3609)]);
        assert_eq!(reading(&tracker, 3610), [at(8610), at(8610)]);
        assert!(tracker.setback.is_none());
    }

    #[test]
    fn a_step_back_ends_the_doubt_and_is_answered_once() {
        let tracker = tracked(&[(0, 0), (10, 5010), (20, 20)]);
        assert_eq!(reading(&tracker, 30), [at(30), at(30)]);
        let setback = tracker.setback.unwrap();
        assert_eq!(setback.span, Span::seconds(5000));
        assert_eq!([5, 15, 5010].map(|moved| setback.is_answered_by(at(moved), at(30))), [false, true, false]);
    }

    #[test]
    fn a_slow_answer_is_no_step() {
        let mut tracker = tracked(&[(0, 0)]);
        assert_eq!(tracker.observe(at(11), Span::seconds(10), Span::seconds(40)), None);
        assert_eq!(reading(&tracker, 50), [at(50), at(50)]);
    }

    #[test]
    fn after_a_reboot_only_a_step_back_can_be_told_from_time_that_has_passed() {
        for (time, setback) in [(9000, None), (40, Some(Span::seconds(60)))] {
            let mut tracker = Tracker::new(at(7000), Span::zero(), Some(tracked(&[(100, 100)])));
            assert_eq!(reading(&tracker, 0), [at(7000), at(100)]);
            tracker.observe(at(time), Span::zero(), Span::zero());
            assert_eq!(reading(&tracker, 0), [at(time), at(time)]);
            assert_eq!(tracker.setback.map(|setback| setback.span), setback);
        }
    }
}
