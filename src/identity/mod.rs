//! Who is calling, and what the sidecar signs.

mod console_token;
mod grant;
mod jwks;
mod signing;
mod tokens;
mod verifier;

use std::sync::Arc;

pub use console_token::{ConsoleToken, Holder, Origin, Stage};
pub use grant::{Approver, AwaitedMarks, Backing, Circumstances, Claims, Grant};
pub use jwks::RemoteKeys;
pub use signing::{PublicKey, SigningKey};
pub use tokens::Tokens;
pub use verifier::Verifier;

use sayso_core::call::Person;

/// What a credential is for. The proto says which may call what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Agent,
    Approver,
    Executor,
    Admin,
    /// Speaks for this person alone.
    Person(Arc<Person>),
    /// Likewise, but only about the approvals that concern them, whatever their role.
    Inbox(Arc<Person>),
}

impl Kind {
    pub fn person(&self) -> Option<&Person> {
        match self {
            Self::Person(person) | Self::Inbox(person) => Some(person),
            _ => None,
        }
    }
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

    pub fn with_jwt(person: Arc<Person>) -> Self {
        Self { kind: Kind::Person(person), credential: "jwt".into() }
    }

    pub fn person(&self) -> Option<&Person> {
        self.kind.person()
    }

    /// A JWT or a session, which must not outlive itself through a link.
    pub fn expires(&self) -> bool {
        self.credential == "jwt" || self.credential.starts_with("console.")
    }

    /// Who the audit says acted.
    pub fn actor(&self) -> &str {
        self.person().map_or(&self.credential, |person| person.subject.as_str())
    }
}
