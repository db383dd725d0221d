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

/// A step forward that is not believed yet.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Doubt {
    pub span: Span,
    /// By the clock as it is since the step.
    end_time: Time,
}

impl Doubt {
    pub fn holds(&self, now: Time) -> bool {
        (self.end_time - DOUBTED_FOR - TOLERANCE..self.end_time).contains(&now)
    }
}

/// A step back that the store may not have recorded yet.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Setback {
    span: Span,
    /// It happened after this, by the clock as it is now.
    after: Time,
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
    /// It has not asked the store yet whether the clock jumped before it was first observed.
    is_new: bool,
    setback: Option<Setback>,
    /// When the store recorded the step back before that one.
    recorded: Option<Time>,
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
            is_new: true,
            setback: earlier.as_ref().and_then(|earlier| earlier.setback),
            recorded: earlier.and_then(|earlier| earlier.recorded),
        }
    }

    pub fn read(&self, uptime: Span) -> Reading {
        let now = self.origin + uptime;
        Reading { now, steady: now - self.doubted(uptime) }
    }

    fn doubted(&self, uptime: Span) -> Span {
        if uptime < self.doubted_until { self.doubted } else { Span::zero() }
    }

    pub fn doubt(&self, uptime: Span) -> Option<Doubt> {
        let span = self.doubted(uptime);
        (self.is_measured && span > Span::zero()).then(|| Doubt { span, end_time: self.origin + self.doubted_until })
    }

    /// A sidecar that starts after a step forward cannot see it, and takes the word of those that did.
    pub fn adopt_doubt(&mut self, stored: Option<Doubt>, uptime: Span) {
        if std::mem::take(&mut self.is_new)
            && let Some(doubt) = stored.filter(|doubt| doubt.holds(self.origin + uptime))
        {
            self.doubted = doubt.span;
            self.doubted_until = doubt.end_time - self.origin;
        }
    }

    /// How far the clock has been set back, until `clear_if_recorded` finds that in the store.
    pub fn setback(&self) -> Option<Span> {
        self.setback.map(|setback| setback.span)
    }

    /// `latest` is when this or another sidecar last recorded a step back.
    pub fn clear_if_recorded(&mut self, latest: Option<Time>, uptime: Span) {
        let now = self.origin + uptime;
        let is_this_one = |setback: &mut Setback| {
            latest != self.recorded
                && latest.is_some_and(|time| (setback.after - TOLERANCE..=now + TOLERANCE).contains(&time))
        };
        if self.setback.take_if(is_this_one).is_some() {
            self.recorded = latest;
        }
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
        self.doubted = (self.doubted(answered) + step).max(Span::zero());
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
    fn a_step_back_ends_the_doubt_and_is_recorded_once() {
        let mut tracker = tracked(&[(0, 0), (10, 5010), (20, 20)]);
        assert_eq!(reading(&tracker, 30), [at(30), at(30)]);
        for (recorded, left) in [(5, Some(5000)), (5010, Some(5000)), (15, None)] {
            tracker.clear_if_recorded(Some(at(recorded)), Span::seconds(30));
            assert_eq!(tracker.setback(), left.map(Span::seconds));
        }
    }

    #[test]
    fn the_record_of_one_step_back_does_not_stand_for_the_next() {
        let mut tracker = tracked(&[(0, 0), (10, 7)]);
        tracker.clear_if_recorded(Some(at(7)), Span::seconds(10));
        tracker.observe(at(8), Span::seconds(23), Span::seconds(23));
        tracker.clear_if_recorded(Some(at(7)), Span::seconds(23));
        assert_eq!(tracker.setback(), Some(Span::seconds(12)));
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
