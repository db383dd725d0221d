//! The API's types from and to their twins in `sayso-core`. A value that either side lacks fails to compile.

use sayso_core::{
    approval::{ApprovalState, CallResult, Choice},
    call::{Autonomy, CallContext, Level, Preview, Role},
    reason::Reason,
};

use crate::proto as pb;

/// The API's unspecified value is `None`. So is a value in brackets, which only the core has.
macro_rules! twin_enums {
    ($($name:ident { $($variant:ident),+ } $([$core_only:ident])?)+) => {$(
        impl From<$name> for pb::$name {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant,)+
                    $($name::$core_only => Self::Unspecified,)?
                }
            }
        }

        impl From<pb::$name> for Option<$name> {
            fn from(value: pb::$name) -> Self {
                match value {
                    $(pb::$name::$variant => Some($name::$variant),)+
                    pb::$name::Unspecified => None,
                }
            }
        }
    )+};
}

twin_enums! {
    ApprovalState { Pending, Approved, Rejected, Expired, Used, Cancelled }
    Autonomy { L2, L3, L4 }
    Choice { Approve, Reject }
    Level { Read, Confirm, Destructive }
    Role { Viewer, Operator, Admin } [None]
    Reason {
        ReadOnly, Approved, Unattended, AwaitingApproval, Frozen, UnknownTool, UnknownRequester, InvalidToken,
        RoleTooLow, AutonomyTooLow, RuleDenied, RuleError, ProposeOnly, RateLimited, TooManyPending, StoreUnavailable,
        ApprovalNotFound, ApprovalMismatch, ApprovalRejected, ApprovalExpired, ApprovalUsed, ApprovalCancelled,
        NotRequester, SelfApproval, NothingPending, AmbiguousReply, NotShown, GrantInvalid, GrantMismatch, GrantExpired,
        GrantUsed
    } [Unspecified]
}

macro_rules! twin_structs {
    ($($name:ident { $($field:ident),+ })+) => {$(
        impl From<$name> for pb::$name {
            fn from($name { $($field),+ }: $name) -> Self {
                Self { $($field),+ }
            }
        }

        impl From<pb::$name> for $name {
            fn from(pb::$name { $($field),+ }: pb::$name) -> Self {
                Self { $($field),+ }
            }
        }
    )+};
}

twin_structs! {
    CallContext { agent_path, session_id, call_id, justification }
    CallResult { succeeded, summary }
    Preview { before, after }
}
