//! The policy: its file, and the decision that it makes about a call. Only loading does any input or output.

mod catalog;
mod condition;
mod console;
mod decide;
mod effect;
mod error;
mod explain;
mod file;
mod freeze;
mod groups;
mod hints;
mod include;
mod issuer;
mod level;
mod limit;
mod lint;
mod load;
mod manifest;
mod marks;
mod matching;
mod merged;
mod pattern;
mod people;
mod quorum;
mod re2;
mod remember;
mod roles;
mod rules;
mod schema;
mod times;
pub mod yaml;

pub use console::SignIn;
pub use decide::{Decision, Denial, Guard, Handling, Question, Ruling};
pub use error::{Mistake, PolicyError};
pub use explain::Step;
pub use file::PositiveDuration;
pub use freeze::{Freeze, Target};
pub use issuer::{Cause, Issuer, KeySource, Purpose, Token};
pub use limit::{Amount, CountedCall, Full, Limit, LimitRule, Used};
pub use lint::{Finding, write_verb};
pub use load::Sources;
pub use manifest::read as read_manifest;
pub use marks::{
    Action, AwaitedMark, Lookup, Mark, MarkChange, MarkStore, MarkValue, MarkingCall, Marks, Note, Owner, Plan, Setting,
};
pub use merged::merged;
pub use people::People;
pub use quorum::{Backer, Missing, Part, Quorum, StandIns};
pub use remember::{Offer, Phrase, Scope};
pub use roles::{Roles, Voter};
pub use schema::schema;

use std::sync::Arc;

use crate::{
    call::{Autonomy, Redactor},
    content::Programs,
    time::Span,
};

pub struct Policy {
    /// A digest of the file, those that it includes, and their manifests and groups.
    pub version: String,
    /// The file, and then those that it includes.
    pub text: String,
    pub autonomy: Autonomy,
    pub roles: Arc<Roles>,
    group_places: Vec<groups::Place>,
    pub catalog: catalog::Catalog,
    pub programs: Programs,
    pub rules: rules::Rules,
    pub require_verified: bool,
    pub issuers: Vec<Issuer>,
    pub console: console::Console,
    pub approvals: Approvals,
    pub redactor: Redactor,
    pub retention: Retention,
}

#[derive(Clone, Copy)]
pub struct Approvals {
    pub pending_for: Span,
    pub valid_for: Span,
    /// Only a rule sets this.
    pub remind_every: Option<Span>,
    pub rejected_for: Span,
    pub grant_for: Span,
    pub max_pending: u64,
    /// The size is in bytes.
    pub max_raised: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    pub keep_for: Span,
    pub max_size: u64,
}

#[cfg(test)]
mod tests;
