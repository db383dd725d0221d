//! Converts between the API's types and those of the same name in `sayso-core`. A value that either side lacks fails to
//! compile.

use std::sync::Arc;

use sayso_core::{
    approval::{ApprovalState, CallResult, Choice},
    call::{Autonomy, CallContext, Declared, Level, Preview, Role},
    content::{self, PathAccess, PathUse, ResolvedPaths},
    policy::{Part, People, Quorum, StandIns},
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
    PathAccess { Read, Search, SearchAll, Write, Delete }
    Role { Viewer, Operator, Admin } [None]
    Reason {
        ReadOnly, Approved, Unattended, AwaitingApproval, StandingApproval, Frozen, UnknownTool, UnknownRequester, InvalidToken,
        RoleTooLow, AutonomyTooLow, RuleDenied, RuleError, ProposeOnly, RateLimited, TooManyPending, StoreUnavailable,
        ApprovalNotFound, ApprovalMismatch, ApprovalRejected, ApprovalExpired, ApprovalUsed, ApprovalCancelled,
        NotRequester, SelfApproval, NothingPending, AmbiguousReply, NotShown, GrantInvalid, GrantMismatch, GrantExpired,
        GrantUsed, GrantRevoked, ApprovalChanged, NotNamed, NotOffered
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

impl pb::CheckInputs {
    /// What the check declared, as far as the policy goes by it.
    pub fn declared(&self) -> Declared {
        Declared {
            level: self.declared_level().to_core(),
            role: self.declared_role().to_core(),
            advisory: self.declared_advisory,
            content: self.declared_content.clone().and_then(|content| content.try_into().ok()).map(Arc::new),
            ..Declared::default()
        }
    }
}

impl From<&Quorum> for pb::Quorum {
    fn from(quorum: &Quorum) -> Self {
        let role = |role: Role| pb::Role::from(role).into();
        let people = |people: &People| pb::People { names: people.names() };
        let part = |part: Part| pb::QuorumPart {
            others: part.others,
            role: role(part.role),
            from: part.from.as_ref().map(people),
        };
        Self {
            requester: quorum.requester,
            others: quorum.parts().map(|part| part.others).max().unwrap_or(0),
            role: role(quorum.parts().map(|part| part.role).min().unwrap_or(quorum.role)),
            parts: if quorum.named.is_empty() { Vec::new() } else { quorum.parts().map(part).collect() },
            instead: quorum.instead.as_ref().map(|instead| pb::StandIns {
                lists: instead.lists.iter().map(people).collect(),
                role: role(instead.role),
                after: pb::duration(instead.after),
            }),
        }
    }
}

impl pb::Quorum {
    pub fn to_core(&self) -> Quorum {
        let role = |role: pb::Role| role.to_core().unwrap_or(Role::None);
        let people = |people: &pb::People| People::new(&people.names).unwrap_or_default();
        let mut quorum =
            Quorum::new(self.requester, if self.parts.is_empty() { self.others } else { 0 }, role(self.role()));
        for part in &self.parts {
            let part = Part { others: part.others, role: role(part.role()), from: part.from.as_ref().map(people) };
            if part.from.is_some() {
                quorum.named.push(part);
            } else {
                quorum.others = part.others;
                quorum.role = part.role;
            }
        }
        quorum.instead = self.instead.as_ref().map(|instead| StandIns {
            lists: instead.lists.iter().map(people).collect(),
            role: role(instead.role()),
            after: instead.after.and_then(pb::span).unwrap_or_default(),
        });
        quorum
    }
}

impl From<PathUse> for pb::PathUse {
    fn from(PathUse { path, access, is_pattern }: PathUse) -> Self {
        Self { path, access: pb::PathAccess::from(access).into(), is_pattern }
    }
}

impl From<ResolvedPaths> for pb::ResolvedPaths {
    fn from(ResolvedPaths { paths, incomplete }: ResolvedPaths) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), incomplete }
    }
}

impl TryFrom<pb::ResolvedPaths> for ResolvedPaths {
    type Error = &'static str;

    fn try_from(pb::ResolvedPaths { paths, incomplete }: pb::ResolvedPaths) -> Result<Self, Self::Error> {
        let path = |one: pb::PathUse| {
            let access = one.access().to_core().filter(|_| one.path.starts_with('/') && !one.is_pattern)?;
            Some(PathUse { path: one.path, access, is_pattern: false })
        };
        let paths = paths.into_iter().map(path).collect::<Option<_>>();
        Ok(Self { paths: paths.ok_or("each path is absolute, is no pattern, and has a known access")?, incomplete })
    }
}
