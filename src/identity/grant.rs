//! A grant: signed proof that one exact call was allowed, which an executor can redeem once.

use std::sync::Arc;

use sayso_core::{
    call::{Labels, Level, Role, Subject},
    content::ContentArguments,
    policy::{AwaitedMark, Backer, Lookup, MarkingCall, Quorum, Roles},
    time::{Span, Time},
};
use serde::{Deserialize, Serialize};

/// What the JWT says.
#[derive(Serialize, Deserialize)]
pub struct Claims {
    /// The check's `decision_id`.
    pub jti: String,
    pub exp: i64,
    pub sub: Subject,
    pub agent: String,
    pub tool: String,
    pub level: Level,
    pub role: Role,
    pub args_hash: String,
    pub approvers: Vec<Subject>,
    #[serde(flatten)]
    pub circumstances: Circumstances,
}

/// What else the rules saw of a call, which they must see again when its grant is redeemed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Circumstances {
    /// Redacted, since anyone who holds a grant can read it.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Subject>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agent_path: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Arc<ContentArguments>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Lookup>,
}

/// What the store knows of one. Stored as JSON, in the journal too.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub decision_id: String,
    /// Of the whole JWT. So even the signing key cannot turn an issued grant to another call.
    pub digest: String,
    pub agent: String,
    /// Only a read may have none.
    pub requester: Option<Subject>,
    pub conversation: String,
    pub tool: String,
    pub level: Level,
    pub approval_id: Option<String>,
    pub expire_time: Time,
    /// How far the clock had been set back, in all, when `expire_time` was set.
    #[serde(default, skip_serializing_if = "Span::is_zero")]
    pub set_back: Span,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redeemed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reported: bool,
    /// The check held a secret. It is not kept, so nothing that may quote it later can be searched for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub came_with_secret: bool,
    /// `None` for a call without an approval of its own, and in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backing: Option<Backing>,
    /// The approvals that stood for the call, which then has none of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub standing_ids: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited: Option<AwaitedMarks>,
}

/// The marks that a call sets if it succeeds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AwaitedMarks {
    pub call: MarkingCall,
    pub marks: Vec<AwaitedMark>,
}

/// The votes behind a grant, which are judged again when it is redeemed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Backing {
    pub quorum: Quorum,
    pub approvers: Vec<Approver>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Approver {
    pub subject: Subject,
    /// As in their vote.
    pub groups: Option<Vec<Subject>>,
    /// The lowest role that their vote needs.
    pub role: Role,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_step_in: bool,
}

impl Backing {
    /// The approvers who still hold the role. A policy that redeems grants need not list people, and then all do.
    pub fn counted(&self, roles: &Roles) -> Vec<Backer> {
        let backer = |one: &Approver| {
            let mut voter = roles.past_voter(&one.subject, one.groups.as_deref());
            if roles.is_unstated() {
                voter.role = Role::Admin;
            }
            (voter.role >= one.role).then_some(Backer { voter, may_step_in: one.may_step_in })
        };
        self.approvers.iter().filter_map(backer).collect()
    }
}

impl Grant {
    /// How long after its expiry the call's result may still be reported.
    pub const KEPT_FOR: Span = Span::days(1);

    /// A call whose result is known has run, even if no executor ran it.
    pub fn is_used(&self) -> bool {
        self.redeemed || self.reported
    }
}
