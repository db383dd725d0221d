//! Converts between the API's types and those of the same name in `sayso-core`. A value that either side lacks fails to
//! compile.

use sayso_core::{
    approval::{ApprovalState, CallResult, Choice},
    call::{Autonomy, CallContext, Level, Preview, Role},
    reason::Reason,
};

use crate::proto as pb;

/// A variant in brackets exists only in the core, and becomes the API's unspecified value.
macro_rules! convert_enums {
    ($($name:ident { $($variant:ident),+ } $([$core_only:ident])?)+) => {$(
        impl From<$name> for pb::$name {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant,)+
                    $($name::$core_only => Self::Unspecified,)?
                }
            }
        }

        impl pb::$name {
            /// Returns the core's value, or `None` if this one is unspecified.
            pub fn to_core(self) -> Option<$name> {
                match self {
                    $(Self::$variant => Some($name::$variant),)+
                    Self::Unspecified => None,
                }
            }
        }

        impl From<pb::$name> for Option<$name> {
            fn from(value: pb::$name) -> Self {
                value.to_core()
            }
        }
    )+};
}

convert_enums! {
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

macro_rules! convert_structs {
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

convert_structs! {
    CallContext { agent_path, session_id, call_id, justification }
    CallResult { succeeded, summary }
    Preview { before, after }
}
