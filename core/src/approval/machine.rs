//! The life of an approval.
//!
//! ```text
//! pending <──votes──> approved ──spend──> used
//!    └───────────────────┴──> rejected, cancelled or expired
//! ```

use serde::{Deserialize, Serialize};

use self::ApprovalState as State;
use super::{Choice, Code, Key, Notice, Reminders, Vote};
use crate::{
    call::{Person, Subject, limits},
    digest::new_id,
    policy::{Approvals, Freeze, Offer, Target},
    reason::Reason,
    time::{Span, Time},
};

/// Stored as JSON, in the journal too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub code: Code,
    /// Rises with each change.
    pub revision: u32,
    pub state: State,
    pub key: Key,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requester_verified: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requester_groups: Vec<Subject>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_secret: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    /// A host has acted on its answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<CallResult>,
    /// What would stand. A closed approval drops it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    /// It was allowed to stand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stands: bool,
    #[serde(default, skip_serializing_if = "Reminders::is_unset")]
    pub reminders: Reminders,
    /// The vote that rejected the same call, unless that has run since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_rejection: Option<Vote>,
    /// The approval of the call that a person put in this one's place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_to_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_from_id: Option<String>,
    /// Of the check that raised it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub traceparent: String,
    pub(super) valid_for_ms: i64,
    pub create_time: Time,
    /// While pending, the end of the time to answer; once approved, of the time to run.
    pub expire_time: Time,
    /// When it stopped being pending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer_time: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub close_time: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Pending,
    Approved,
    Rejected,
    Expired,
    Used,
    Cancelled,
}

/// How an allowed call ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallResult {
    pub succeeded: bool,
    pub summary: String,
}

/// What an approval means for the call that it was raised for.
#[derive(Debug, PartialEq, Eq)]
pub enum Status {
    Waiting,
    Spendable,
    Closed(Reason),
}

impl Approval {
    /// How long a closed approval stays readable.
    pub const KEPT_FOR: Span = Span::days(1);

    /// A new approval. `previous` is the latest one with the same key.
    pub fn raise(
        key: Key,
        requester: &Person,
        code: Code,
        previous: Option<&Self>,
        terms: Approvals,
        now: Time,
    ) -> Self {
        // The new one must be the latest, even where the clock has stepped back.
        let create_time = previous.map_or(now, |previous| now.max(previous.create_time + Span::microseconds(1)));
        let repeats_id = previous.and_then(|previous| match previous.state {
            State::Used => Some(previous.id.clone()),
            _ => previous.repeats_id.clone(),
        });
        Self {
            reminders: Reminders::new(&key.quorum, terms.remind_every, now),
            earlier_rejection: None,
            offer: None,
            stands: false,
            changed_to_id: None,
            changed_from_id: None,
            traceparent: String::new(),
            id: new_id("ap"),
            code,
            revision: 1,
            state: State::Pending,
            key,
            requester_verified: requester.verified,
            requester_groups: requester.groups.clone(),
            holds_secret: false,
            repeats_id,
            votes: Vec::new(),
            resumed: false,
            result: None,
            valid_for_ms: terms.valid_for.num_milliseconds(),
            create_time,
            expire_time: now + terms.pending_for,
            answer_time: None,
            close_time: None,
        }
    }

    pub fn requester(&self) -> Person {
        let groups = self.requester_groups.clone();
        let verified = self.requester_verified;
        Person { subject: self.key.requester.clone(), groups, verified }
    }

    /// The first of these freezes that stops its call, while it is open. Nothing stops a proposal, which never runs.
    pub fn frozen_by<'a>(&self, in_force: &'a [Freeze]) -> Option<&'a Freeze> {
        let Key { agent, requester, tool, level, proposal, .. } = &self.key;
        let call = Target { agent, requester: Some(requester), tool, level: *level };
        in_force.iter().find(|freeze| self.is_open() && !proposal && freeze.stops(&call))
    }

    /// The time to run that it has once it is approved.
    pub fn valid_for(&self) -> Span {
        Span::milliseconds(self.valid_for_ms)
    }

    /// The hash of the arguments, where showing it gives no secret away.
    pub fn public_args_hash(&self) -> &str {
        self.key.hashes.as_ref().filter(|_| !self.holds_secret).map_or("", |hashes| &hashes.args)
    }

    /// Whether it was open when it last changed. Its time may have run out since.
    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Pending | State::Approved)
    }

    pub fn status(&self, now: Time) -> Status {
        match self.state {
            State::Pending if now < self.expire_time => Status::Waiting,
            State::Approved if now < self.expire_time => Status::Spendable,
            State::Rejected if self.changed_to_id.is_some() => Status::Closed(Reason::ApprovalChanged),
            State::Rejected => Status::Closed(Reason::ApprovalRejected),
            State::Used => Status::Closed(Reason::ApprovalUsed),
            State::Cancelled => Status::Closed(Reason::ApprovalCancelled),
            State::Pending | State::Approved | State::Expired => Status::Closed(Reason::ApprovalExpired),
        }
    }

    /// Whether it has an answer that the agent has yet to hear. Nothing waits on a proposal.
    pub fn awaits_host(&self) -> bool {
        matches!(self.state, State::Approved | State::Rejected | State::Expired) && !self.resumed && !self.key.proposal
    }

    pub fn mark_resumed(&mut self) {
        self.resumed = true;
        self.revision += 1;
    }

    /// A summary may quote the call's secrets, and is shown where they may not be.
    pub fn report(&mut self, succeeded: bool, summary: &str) {
        let kept = if self.holds_secret { 0 } else { summary.floor_char_boundary(limits::NAME.0) };
        self.result = Some(CallResult { succeeded, summary: summary[..kept].to_owned() });
        self.revision += 1;
    }

    pub fn was_pending_at(&self, time: Time) -> bool {
        self.create_time < time && time <= self.answer_time.unwrap_or(self.expire_time)
    }

    /// The vote that rejected it, if one did.
    pub fn rejection(&self) -> Option<&Vote> {
        self.votes.last().filter(|vote| vote.choice == Choice::Reject)
    }

    /// Notes that this vote rejected the same call.
    pub fn follow(&mut self, rejection: &Vote) {
        let message = rejection.message[..rejection.message.floor_char_boundary(limits::NAME.0)].to_owned();
        self.earlier_rejection = Some(Vote { message, groups: None, ..rejection.clone() });
    }

    /// Moves its deadlines back, with the clock.
    pub fn set_back(&mut self, span: Span) {
        self.expire_time -= span;
        self.reminders.set_back(span);
        self.revision += 1;
    }

    /// When it next changes unasked, while it is open.
    pub fn due_time(&self) -> Time {
        let notice = self.reminders.next_time().filter(|_| self.state == State::Pending);
        notice.map_or(self.expire_time, |notice| notice.min(self.expire_time))
    }

    /// What people are now due to hear of a call that is still waiting. Each notice comes once.
    pub fn take_notice(&mut self, now: Time) -> Option<Notice> {
        let notice = (self.status(now) == Status::Waiting).then(|| self.reminders.take_due(now))??;
        self.revision += 1;
        Some(notice)
    }

    /// Uses it up. False, and no change, unless it is approved and in time.
    #[must_use]
    pub fn spend(&mut self, now: Time) -> bool {
        let spendable = self.status(now) == Status::Spendable && !self.key.proposal && self.key.hashes.is_some();
        if spendable {
            self.close(State::Used, now);
        }
        spendable
    }

    /// Withdraws it. False, and no change, where it is closed.
    pub fn cancel(&mut self, now: Time) -> bool {
        let open = self.must_be_open(now).is_ok();
        if open {
            self.close(State::Cancelled, now);
        }
        open
    }

    /// Closes it if its time has run out. True once.
    pub fn expire(&mut self, now: Time) -> bool {
        let due = self.is_open() && now >= self.expire_time;
        if due {
            self.answer_time.get_or_insert(self.expire_time);
            self.close(State::Expired, now);
        }
        due
    }

    /// Ends the time of an open approval that can no longer be vouched for.
    pub fn lapse(&mut self, now: Time) {
        if self.is_open() {
            self.answer_time.get_or_insert(now.min(self.expire_time));
            self.expire_time = self.create_time;
        }
    }

    pub fn must_be_open(&self, now: Time) -> Result<(), Reason> {
        match self.status(now) {
            Status::Closed(reason) => Err(reason),
            Status::Waiting | Status::Spendable => Ok(()),
        }
    }

    pub(super) fn close(&mut self, state: State, now: Time) {
        self.offer = None;
        self.state = state;
        self.answer_time.get_or_insert(now);
        self.close_time = Some(now);
        self.revision += 1;
    }
}
