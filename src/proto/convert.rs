//! Converts between the API's types and those of the same name in `sayso-core`. A value that either side lacks fails to
//! compile.

use sayso_core::{
    approval::{ApprovalState, CallResult, Choice},
    call::{Autonomy, CallContext, Level, Preview, Role},
    content,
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

impl From<content::ContentArguments> for pb::ContentArguments {
    fn from(content::ContentArguments { shell, argv, sql, reads, writes, urls }: content::ContentArguments) -> Self {
        let (argv, program) = argv.map(|argv| (argv.argument, argv.program.unwrap_or_default())).unwrap_or_default();
        let (sql, dialect) = sql.map(|sql| (sql.argument, sql.dialect.to_string())).unwrap_or_default();
        Self { shell: shell.unwrap_or_default(), argv, program, sql, dialect, reads, writes, urls }
    }
}

impl TryFrom<pb::ContentArguments> for content::ContentArguments {
    type Error = &'static str;

    fn try_from(wire: pb::ContentArguments) -> Result<Self, Self::Error> {
        let pb::ContentArguments { shell, argv, program, sql, dialect, reads, writes, urls } = wire;
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let dialect = content::Dialect::from_word(&dialect).ok_or("`sql` needs the dialect postgres, mysql or sqlite");
        Ok(Self {
            shell: given(shell),
            argv: given(argv).map(|argument| content::Argv { argument, program: given(program) }),
            sql: given(sql).map(|argument| dialect.map(|dialect| content::Sql { argument, dialect })).transpose()?,
            reads,
            writes,
            urls,
        })
    }
}
