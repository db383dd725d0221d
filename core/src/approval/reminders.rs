//! What happens to a call while nobody answers it: people are reminded, and others may step in.

use serde::{Deserialize, Serialize};

use crate::{
    policy::Quorum,
    time::{Span, Time},
};

/// Each reminder is an event, so a short interval on a long wait must not fill the journal.
const MOST_REMINDERS: u32 = 100;

/// Stored as JSON, in the journal too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reminders {
    pub step_in_time: Option<Time>,
    pub may_step_in: bool,
    /// How many have fallen due.
    pub count: u32,
    /// When the next is due, and the time between two.
    next: Option<(Time, Span)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    Reminder,
    StepIn,
}

impl Reminders {
    pub(super) fn new(quorum: &Quorum, every: Option<Span>, now: Time) -> Self {
        let next = every.map(|every| (now + every, every));
        let mut reminders = Self { next, ..Self::default() };
        reminders.wait_from(now, quorum, now);
        reminders
    }

    /// Counts the wait for stand-ins from `start`.
    pub fn wait_from(&mut self, start: Time, quorum: &Quorum, now: Time) {
        self.step_in_time = quorum.instead.as_ref().map(|instead| start + instead.after);
        self.may_step_in = self.step_in_time.is_some_and(|time| time <= now);
    }

    /// The time between two reminders, while more are to come.
    pub fn every(&self) -> Option<Span> {
        self.next.map(|(_, every)| every)
    }

    pub(super) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn next_time(&self) -> Option<Time> {
        let step_in = self.step_in_time.filter(|_| !self.may_step_in);
        self.next.map(|(time, _)| time).into_iter().chain(step_in).min()
    }

    /// Reminders that were missed, as while no sidecar ran, come as one.
    pub(super) fn take_due(&mut self, now: Time) -> Option<Notice> {
        let reminder = self.next.filter(|(time, _)| *time <= now).map(|(_, every)| {
            self.count += 1;
            self.next = (self.count < MOST_REMINDERS).then_some((now + every, every));
            Notice::Reminder
        });
        if !self.may_step_in && self.step_in_time.is_some_and(|time| time <= now) {
            self.may_step_in = true;
            return Some(Notice::StepIn);
        }
        reminder
    }

    pub(super) fn set_back(&mut self, span: Span) {
        let times = self.step_in_time.iter_mut().chain(self.next.iter_mut().map(|(time, _)| time));
        times.for_each(|time| *time -= span);
    }
}
