//! Who must approve a call.

use serde::{Deserialize, Serialize};

use crate::call::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quorum {
    pub requester: bool,
    /// How many distinct people besides the requester.
    pub others: u32,
    /// The lowest role that those others may hold.
    pub role: Role,
}

impl Quorum {
    pub fn requester_alone(role: Role) -> Self {
        Self { requester: true, others: 0, role }
    }

    /// A machine cannot vote, so its place goes to one more other person.
    pub fn for_a_service(self) -> Self {
        Self { requester: false, others: self.others + u32::from(self.requester), role: self.role }
    }
}
