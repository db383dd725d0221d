//! Votes on an approval: whose count, and who is still needed.

use std::collections::BTreeSet;

use super::{Approval, ApprovalState as State, Ballot, Choice, Vote};
use crate::{
    call::{Role, Subject},
    policy::{Backer, Missing, Roles, Voter},
    reason::Reason,
    time::{Span, Time},
};

/// Votes past this many are not kept unless they count, so that an approval fits one message.
const MOST_VOTES: usize = 32;
/// Of a larger group, only so many are looked at, since that is done each time that an approval is shown.
const MOST_TOLD: usize = 100;

impl Approval {
    /// Whether an approving vote from this person would count, in whatever state the approval is.
    pub fn may_approve(&self, voter: &Voter) -> Result<(), Reason> {
        self.key.quorum.admits(&self.key.requester, &self.backer(voter.clone()))
    }

    /// Whether this person raised it or may approve it.
    pub fn concerns(&self, voter: &Voter) -> bool {
        voter.subject == self.key.requester || self.may_approve(voter).is_ok()
    }

    /// Whether this person's approving vote, if it counts at all, would complete its quorum or bring that nearer.
    /// A second vote can count for more than the first, as once the time for stand-ins has come.
    pub fn is_helped_by(&self, voter: &Voter, roles: &Roles) -> bool {
        let lacks = self.missing_with(voter.clone(), roles);
        (self.state == State::Pending && lacks == 0) || lacks < self.missing(roles).count()
    }

    /// Counts an approving vote. `Ok(false)` where that changes nothing.
    pub fn approve(&mut self, ballot: &Ballot<'_>) -> Result<bool, Reason> {
        let voter = ballot.roles.voter(ballot.person);
        self.may_approve(&voter)?;
        self.must_be_open(ballot.now)?;
        let helps = self.is_helped_by(&voter, ballot.roles);
        let completes = self.state == State::Pending && self.missing_with(voter, ballot.roles) == 0;
        let is_surplus = self.votes.len() >= MOST_VOTES && ballot.person.subject != self.key.requester;
        if !helps && (is_surplus || self.has_voted(&ballot.person.subject, Choice::Approve)) {
            return Ok(false);
        }
        self.votes.retain(|vote| vote.subject != ballot.person.subject);
        let heard = self.cast(ballot, Choice::Approve);
        if completes {
            self.state = State::Approved;
            self.answer_time = Some(heard);
            self.expire_time = ballot.now + Span::milliseconds(self.valid_for_ms);
        }
        self.revision += 1;
        Ok(true)
    }

    /// Rejects it, also after approval. `Ok(false)` where this person already has.
    pub fn reject(&mut self, ballot: &Ballot<'_>) -> Result<bool, Reason> {
        let subject = &ballot.person.subject;
        let has_a_say = ballot.roles.of(Some(ballot.person)) > Role::None || *subject == self.key.requester;
        if !has_a_say || subject.is_service() {
            return Err(Reason::RoleTooLow);
        }
        if self.has_voted(subject, Choice::Reject) {
            return Ok(false);
        }
        self.must_be_open(ballot.now)?;
        let heard = self.cast(ballot, Choice::Reject);
        self.answer_time.get_or_insert(heard);
        // A host that has acted on its approval has yet to hear of this.
        self.resumed = false;
        self.close(State::Rejected, ballot.now);
        Ok(true)
    }

    /// Takes back the votes of those who have since lost the role or left the group, and returns them. An approved call
    /// that is now short of its quorum is pending again. The requester's own role is judged with each check.
    pub fn recount(&mut self, roles: &Roles, pending_for: Span, now: Time) -> Vec<Vote> {
        if self.must_be_open(now).is_err() {
            return Vec::new();
        }
        let key = &self.key;
        let no_longer_counts = |vote: &mut Vote| key.quorum.admits(&key.requester, &vote.backer(roles)).is_err();
        let lost: Vec<_> = self.votes.extract_if(.., no_longer_counts).collect();
        let reopens = self.state == State::Approved && self.missing(roles).count() > 0;
        if reopens {
            self.state = State::Pending;
            self.answer_time = None;
            self.resumed = false;
            self.expire_time = now + pending_for;
        }
        self.revision += u32::from(reopens || !lost.is_empty());
        lost
    }

    /// The votes that it lacks, in words that follow "Waiting for".
    pub fn waiting_for(&self, roles: &Roles) -> Vec<String> {
        let Missing { requester, parts } = self.missing(roles);
        let name = self.key.requester.as_str();
        let requester = requester.then(|| match self.reminders.may_step_in {
            true => self.key.quorum.requester_or_stand_ins(name),
            false => name.to_owned(),
        });
        requester.into_iter().chain(parts.iter().map(ToString::to_string)).collect()
    }

    /// Those whom the policy names, and whose votes would bring it nearer to its quorum. The requester comes first.
    pub fn may_answer<'a>(&'a self, roles: &'a Roles) -> impl Iterator<Item = &'a Subject> {
        let quorum = &self.key.quorum;
        let lacks = self.missing(roles).count();
        let listed = quorum.lists().flat_map(|list| {
            list.subjects
                .iter()
                .chain(list.groups.iter().filter_map(|group| roles.members_of(group)).flatten().take(MOST_TOLD))
        });
        let anyone = roles.holders(quorum.role).take(if quorum.others > 0 { MOST_TOLD } else { 0 });
        let mut others: BTreeSet<_> = listed.chain(anyone).collect();
        others.remove(&self.key.requester);
        std::iter::once(&self.key.requester).chain(others).filter(move |subject| {
            let voter = roles.past_voter(subject, Some(&[]));
            self.may_approve(&voter).is_ok() && self.missing_with(voter, roles) < lacks
        })
    }

    fn backer(&self, voter: Voter) -> Backer {
        Backer { voter, may_step_in: self.reminders.may_step_in }
    }

    fn backers(&self, roles: &Roles) -> Vec<Backer> {
        self.votes.iter().filter(|vote| vote.choice == Choice::Approve).map(|vote| vote.backer(roles)).collect()
    }

    fn missing(&self, roles: &Roles) -> Missing {
        self.key.quorum.missing(&self.key.requester, &self.backers(roles))
    }

    /// How many votes it would lack, if this person approved now.
    fn missing_with(&self, voter: Voter, roles: &Roles) -> u32 {
        let mut backers = self.backers(roles);
        backers.retain(|backer| backer.voter.subject != voter.subject);
        backers.push(self.backer(voter));
        self.key.quorum.missing(&self.key.requester, &backers).count()
    }

    pub fn has_voted(&self, subject: &Subject, choice: Choice) -> bool {
        self.votes.iter().any(|vote| vote.subject == *subject && vote.choice == choice)
    }

    /// Adds the vote, and returns when it counts as heard. Where the chat's clock is ahead, that is the send time, so
    /// that a second delivery still finds this approval pending and cannot land on a newer one.
    fn cast(&mut self, ballot: &Ballot<'_>, choice: Choice) -> Time {
        let Ballot { person, roles, message, now, send_time } = ballot;
        let matters = |group: &&Subject| {
            roles.gives_a_role_to(group) || self.key.quorum.lists().any(|list| list.groups.contains(group))
        };
        self.votes.push(Vote {
            subject: person.subject.clone(),
            choice,
            message: message.clone(),
            time: *now,
            groups: Some(person.groups.iter().filter(matters).cloned().collect()),
            may_step_in: self.reminders.may_step_in,
        });
        send_time.map_or(*now, |sent| sent.max(*now))
    }
}
