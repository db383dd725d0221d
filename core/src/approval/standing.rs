//! An approval that a person has allowed to stand, so that it covers later calls too.

use serde::{Deserialize, Serialize};

use super::{Approval, ApprovalState, Code};
use crate::{
    call::{Role, Subject},
    policy::{Roles, Scope},
    reason::Reason,
    time::{Span, Time},
};

/// Stored as JSON, in the journal too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The id and the code of its approval, which can stand only once.
    pub id: String,
    pub code: Code,
    pub agent: String,
    pub requester: Subject,
    pub conversation: String,
    pub approver: Subject,
    /// As in their vote.
    pub approver_groups: Vec<Subject>,
    /// The role that the approver must keep.
    pub role: Role,
    pub scope: Scope,
    pub calls: u32,
    pub uses: u32,
    /// When its approval was raised, and when it was allowed to stand.
    pub raise_time: Time,
    pub create_time: Time,
    pub expire_time: Time,
    /// How far the clock had been set back, in all, when `expire_time` was set.
    #[serde(default, skip_serializing_if = "Span::is_zero")]
    pub set_back: Span,
    /// When the last grant that was issued under it expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_grant_time: Option<Time>,
    /// When it was revoked, or lost its rule or its approver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Time>,
}

impl Approval {
    /// Lets it stand, for `calls` or else as many as are offered. `approver` must have approved it.
    pub fn stand(
        &mut self,
        approver: &Subject,
        roles: &Roles,
        duration: Span,
        calls: Option<u32>,
        now: Time,
    ) -> Result<Standing, Reason> {
        let is_approved = self.state == ApprovalState::Approved && !self.stands;
        let offer = self.offer.as_ref().filter(|_| is_approved).ok_or(Reason::NotOffered)?;
        let vote = self.votes.iter().find(|vote| vote.subject == *approver).ok_or(Reason::NotOffered)?;
        let calls = calls.unwrap_or(offer.calls);
        if duration > offer.duration || calls > offer.calls {
            return Err(Reason::NotOffered);
        }
        // A frontend need not know the groups that were in the requester's token.
        let mut approver_groups = vote.groups.clone().unwrap_or_default();
        if *approver == self.key.requester {
            approver_groups.extend(self.requester_groups.iter().filter(|group| roles.gives_a_role_to(group)).cloned());
        }
        if roles.past_voter(approver, Some(&approver_groups)).role < offer.role {
            return Err(Reason::RoleTooLow);
        }
        self.stands = true;
        self.revision += 1;
        Ok(Standing {
            id: self.id.clone(),
            code: self.code.clone(),
            agent: self.key.agent.clone(),
            requester: self.key.requester.clone(),
            conversation: self.key.conversation.clone(),
            approver: approver.clone(),
            approver_groups,
            role: offer.role,
            scope: offer.scope.clone(),
            calls,
            uses: 0,
            raise_time: self.create_time,
            create_time: now,
            expire_time: now + duration,
            set_back: Span::zero(),
            last_grant_time: None,
            end_time: None,
        })
    }
}

impl Standing {
    /// How long it stays on record once it is over, for the grants that were issued under it.
    pub const KEPT_FOR: Span = Span::days(1);

    /// Whether it could cover another call when it last changed. Its time may have run out since.
    pub fn is_open(&self) -> bool {
        self.end_time.is_none() && self.uses < self.calls
    }

    /// `set_back` is how far the clock has been set back, in all. That gives it no more time.
    pub fn is_in_force(&self, now: Time, set_back: Span) -> bool {
        self.is_open() && now < self.deadline(set_back)
    }

    /// Its `expire_time`, by the clock as it is now.
    pub fn deadline(&self, set_back: Span) -> Time {
        self.expire_time - (set_back - self.set_back).max(Span::zero())
    }

    /// Whether it could still cover a call, or a grant that was issued under it could still be redeemed.
    pub fn still_matters(&self, now: Time, set_back: Span) -> bool {
        let has_a_grant = self.end_time.is_none() && self.last_grant_time.is_some_and(|time| now < time);
        has_a_grant || self.is_in_force(now, set_back)
    }

    /// Counts a call, whose grant expires at `grant_time`.
    #[must_use]
    pub fn used(self, grant_time: Time) -> Self {
        Self { uses: self.uses + 1, last_grant_time: self.last_grant_time.max(Some(grant_time)), ..self }
    }

    pub fn approver_holds(&self, role: Role, roles: &Roles) -> bool {
        roles.past_voter(&self.approver, Some(&self.approver_groups)).role >= role
    }

    /// Whether this person gave it, or it serves them.
    pub fn concerns(&self, subject: &Subject) -> bool {
        self.approver == *subject || self.requester == *subject
    }
}
