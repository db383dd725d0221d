//! Why a call was allowed or denied, or a vote or a grant refused.

use serde::{Deserialize, Serialize};

/// The API's `Reason` has the same values. Stored as JSON in the journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[default]
    Unspecified,
    ReadOnly,
    Approved,
    Unattended,
    AwaitingApproval,
    StandingApproval,
    Frozen,
    UnknownTool,
    UnknownRequester,
    InvalidToken,
    RoleTooLow,
    AutonomyTooLow,
    RuleDenied,
    RuleError,
    ProposeOnly,
    RateLimited,
    TooManyPending,
    StoreUnavailable,
    ApprovalNotFound,
    ApprovalMismatch,
    ApprovalRejected,
    ApprovalExpired,
    ApprovalUsed,
    ApprovalCancelled,
    ApprovalChanged,
    NotRequester,
    SelfApproval,
    NothingPending,
    AmbiguousReply,
    NotShown,
    NotNamed,
    NotOffered,
    GrantInvalid,
    GrantMismatch,
    GrantExpired,
    GrantUsed,
    GrantRevoked,
}
