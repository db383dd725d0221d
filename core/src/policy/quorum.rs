//! Who must approve a call.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    file,
    rules::{Effect, Rule},
};
use crate::call::{Role, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Quorum {
    pub requester: bool,
    /// How many distinct people besides the requester.
    pub others: u32,
    /// The lowest role that those others may hold.
    pub role: Role,
}

/// An approval stores a limited number of votes, so a quorum must stay below that number and leave room for extra
/// votes.
pub(super) const MOST_OTHERS: u32 = 20;

impl Quorum {
    /// The strictest of each field. With no rules at all, the requester alone approves.
    pub(super) fn of(rules: &[&Rule], tool_role: Role, requester: &Subject) -> Self {
        let written = rules
            .iter()
            .filter_map(|rule| if let Effect::RequireApproval(quorum) = rule.effect { Some(quorum) } else { None });
        let whole = |quorum: file::Quorum| Self {
            requester: quorum.requester.unwrap_or(true),
            others: quorum.others,
            role: quorum.role.unwrap_or(tool_role),
        };
        let strictest = |a: Self, b: Self| Self {
            requester: a.requester || b.requester,
            others: a.others.max(b.others),
            role: a.role.max(b.role),
        };
        let merged = written.map(whole).reduce(strictest).unwrap_or(whole(file::Quorum::default()));
        if requester.is_service() { merged.for_a_service() } else { merged }
    }

    /// `approvers` are distinct, and each was entitled to vote.
    pub fn is_met<'a>(self, requester: &Subject, approvers: impl IntoIterator<Item = &'a Subject>) -> bool {
        let (own, others): (Vec<_>, Vec<_>) = approvers.into_iter().partition(|approver| *approver == requester);
        others.len() >= self.others as usize && !(self.requester && own.is_empty())
    }

    /// A machine cannot vote, so its place goes to one more other person.
    pub fn for_a_service(self) -> Self {
        Self { requester: false, others: self.others + u32::from(self.requester), role: self.role }
    }
}

impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requester, others, role } = self;
        let people =
            format!("{others} other {} with at least the {role} role", if *others == 1 { "person" } else { "people" });
        match (requester, others) {
            (true, 0) => f.write_str("the requester"),
            (true, _) => write!(f, "the requester and {people}"),
            (false, _) => f.write_str(&people),
        }
    }
}
