//! Who is calling.

mod tokens;

pub use tokens::Tokens;

/// What a credential is for. The proto says which may call what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Agent,
    Approver,
    Executor,
    Admin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub kind: Kind,
    /// For the audit: a token's file name without `.token`, such as `approver.slack`.
    pub credential: String,
}

impl Caller {
    /// Whoever reaches the Unix socket with no token.
    pub fn on_socket() -> Self {
        Self { kind: Kind::Agent, credential: "socket".into() }
    }
}
