//! The life of an approval.
//!
//! ```text
//! pending <──votes──> approved ──spend──> used
//!    └───────────────────┴──> rejected, cancelled or expired
//! ```

use serde::{Deserialize, Serialize};

use self::ApprovalState as State;
use super::{Ballot, Choice, Code, Key, Vote, Voter};
use crate::{
    call::{Person, Role, Subject, limits},
    digest::new_id,
    policy::{Approvals, Roles},
    reason::Reason,
    time::{Span, Time},
};

/// Votes past this many are not kept unless they count, so that an approval fits one message.
const MOST_VOTES: usize = 32;

/// Stored as JSON, in the journal too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub code: Code,
    /// Rises with each change.
    pub revision: u32,
    pub state: State,
    pub key: Key,
    pub requester_verified: bool,
    pub requester_groups: Vec<Subject>,
    pub holds_secret: bool,
    pub repeats_id: Option<String>,
    pub votes: Vec<Vote>,
    /// A host has acted on its answer.
    pub resumed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<CallResult>,
    valid_for_ms: i64,
    pub create_time: Time,
    /// While pending, the end of the time to answer; once approved, of the time to run.
    pub expire_time: Time,
    /// When it stopped being pending.
    pub answer_time: Option<Time>,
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

    /// Whether an approving vote from this person would count, in whatever state the approval is.
    pub fn may_approve(&self, voter: &Voter) -> Result<(), Reason> {
        let quorum = self.key.quorum;
        match voter.subject == self.key.requester {
            true if quorum.requester && !voter.subject.is_service() => Ok(()),
            true => Err(Reason::SelfApproval),
            false if quorum.others == 0 => Err(Reason::NotRequester),
            false if voter.role < quorum.role || voter.subject.is_service() => Err(Reason::RoleTooLow),
            false => Ok(()),
        }
    }

    /// Whether this person raised it or may approve it.
    pub fn concerns(&self, voter: &Voter) -> bool {
        voter.subject == self.key.requester || self.may_approve(voter).is_ok()
    }

    /// Counts an approving vote. `Ok(false)` where that changes nothing.
    pub fn approve(&mut self, ballot: Ballot<'_>) -> Result<bool, Reason> {
        self.may_approve(ballot.voter)?;
        self.must_be_open(ballot.now)?;
        let is_requester = ballot.voter.subject == self.key.requester;
        if self.has_voted(ballot.voter, Choice::Approve) || (self.votes.len() >= MOST_VOTES && !is_requester) {
            return Ok(false);
        }
        let (now, heard) = self.cast(ballot, Choice::Approve);
        if self.state == State::Pending && self.has_quorum() {
            self.state = State::Approved;
            self.answer_time = Some(heard);
            self.expire_time = now + Span::milliseconds(self.valid_for_ms);
        }
        self.revision += 1;
        Ok(true)
    }

    /// Takes back the votes of those who have since lost the role, and returns them. Where that leaves an approved call
    /// short of its quorum, it is pending again. The requester's own role is judged with each check.
    pub fn recount(&mut self, roles: &Roles, pending_for: Span, now: Time) -> Vec<Vote> {
        if self.must_be_open(now).is_err() {
            return Vec::new();
        }
        let Key { requester, quorum, .. } = &self.key;
        let has_lost_the_role = |vote: &mut Vote| {
            vote.subject != *requester && roles.of_voter(&vote.subject, vote.groups.as_deref()) < quorum.role
        };
        let lost: Vec<_> = self.votes.extract_if(.., has_lost_the_role).collect();
        if !lost.is_empty() {
            self.revision += 1;
        }
        if self.state == State::Approved && !self.has_quorum() {
            self.state = State::Pending;
            self.answer_time = None;
            self.resumed = false;
            self.expire_time = now + pending_for;
        }
        lost
    }

    fn has_quorum(&self) -> bool {
        self.key.quorum.is_met(&self.key.requester, self.votes.iter().map(|vote| &vote.subject))
    }

    pub fn move_deadline(&mut self, expire_time: Time) {
        self.expire_time = expire_time;
        self.revision += 1;
    }

    /// Rejects it, also after approval. `Ok(false)` where this person already has.
    pub fn reject(&mut self, ballot: Ballot<'_>) -> Result<bool, Reason> {
        let has_a_say = ballot.voter.role > Role::None || ballot.voter.subject == self.key.requester;
        if !has_a_say || ballot.voter.subject.is_service() {
            return Err(Reason::RoleTooLow);
        }
        if self.has_voted(ballot.voter, Choice::Reject) {
            return Ok(false);
        }
        self.must_be_open(ballot.now)?;
        let (now, heard) = self.cast(ballot, Choice::Reject);
        self.answer_time.get_or_insert(heard);
        self.close(State::Rejected, now);
        Ok(true)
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

    fn must_be_open(&self, now: Time) -> Result<(), Reason> {
        match self.status(now) {
            Status::Closed(reason) => Err(reason),
            Status::Waiting | Status::Spendable => Ok(()),
        }
    }

    fn has_voted(&self, voter: &Voter, choice: Choice) -> bool {
        self.votes.iter().any(|vote| vote.subject == voter.subject && vote.choice == choice)
    }

    /// Adds the vote, and returns its time and when it counts as heard. Where the chat's clock is
    /// ahead, that is the send time, so that a second delivery still finds this approval pending
    /// and cannot land on a newer one.
    fn cast(&mut self, ballot: Ballot<'_>, choice: Choice) -> (Time, Time) {
        let Ballot { voter, groups, message, now, send_time } = ballot;
        self.votes.push(Vote { subject: voter.subject.clone(), choice, message, time: now, groups: Some(groups) });
        (now, send_time.map_or(now, |sent| sent.max(now)))
    }

    fn close(&mut self, state: State, now: Time) {
        self.state = state;
        self.answer_time.get_or_insert(now);
        self.close_time = Some(now);
        self.revision += 1;
    }
}
