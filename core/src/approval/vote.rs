//! One person's answer to an approval.

use serde::{Deserialize, Serialize};

use crate::{
    call::{Person, Subject},
    policy::{Backer, Roles},
    time::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Approve,
    Reject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    pub subject: Subject,
    pub choice: Choice,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    pub time: Time,
    /// Those of the voter's own groups that gave a role or that the quorum names, so that the vote can be judged again.
    /// Format 1 did not record them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<Subject>>,
    /// The time for stand-ins had come.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_step_in: bool,
}

impl Vote {
    /// The voter, as these roles now see them.
    pub fn backer(&self, roles: &Roles) -> Backer {
        Backer { voter: roles.past_voter(&self.subject, self.groups.as_deref()), may_step_in: self.may_step_in }
    }
}

/// One person's answer, as it is cast.
pub struct Ballot<'a> {
    pub person: &'a Person,
    /// Those of the approval's agent.
    pub roles: &'a Roles,
    pub message: String,
    pub now: Time,
    /// For a typed reply, when it was sent, by the chat service's clock.
    pub send_time: Option<Time>,
}
