//! One person's answer to an approval.

use serde::{Deserialize, Serialize};

use crate::{
    call::{Role, Subject},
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
    pub message: String,
    pub time: Time,
    /// The voter's groups that gave a role, so that the vote can be judged again. Format 1 did not record them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<Subject>>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Voter {
    pub subject: Subject,
    pub role: Role,
}

/// One person's answer, as it is cast.
pub struct Ballot<'a> {
    pub voter: &'a Voter,
    pub groups: Vec<Subject>,
    pub message: String,
    pub now: Time,
    /// For a typed reply, when it was sent, by the chat service's clock.
    pub send_time: Option<Time>,
}
