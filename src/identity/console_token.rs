//! A way into the console: a link that works once, or the session that it opens.

use std::{io, sync::Arc};

use sayso_core::{
    call::{Person, Subject},
    digest::{new_secret, sha256},
    time::{Span, Time},
};
use serde::{Deserialize, Serialize};

use super::{Caller, Kind};

/// Stored as JSON, in the journal too.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConsoleToken {
    /// Of the secret, which is kept nowhere.
    pub digest: String,
    pub holder: Holder,
    /// The one that made the link.
    pub credential: String,
    /// `None` in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    pub expire_time: Time,
    /// How far the clock had been set back, in all, when `expire_time` was set.
    #[serde(default, skip_serializing_if = "Span::is_zero")]
    pub set_back: Span,
    /// The link has been used, or the session closed.
    pub spent: bool,
}

/// Where a link was made, and with which token, so that it can end with that token.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub agent: String,
    /// The name of the sidecar's journal.
    pub sidecar: String,
    /// See `Tokens::fingerprint`.
    pub fingerprint: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Admin,
    Person { subject: Subject },
    Inbox { subject: Subject, groups: Vec<Subject> },
}

/// The secret's prefix says which it is, so that neither can pass for the other.
#[derive(Clone, Copy)]
pub enum Stage {
    Link,
    Session,
}

impl Stage {
    fn prefix_and_life(self) -> (&'static str, Span) {
        match self {
            Self::Link => ("link_", Span::minutes(10)),
            Self::Session => ("session_", Span::hours(8)),
        }
    }

    pub fn fits(self, secret: &str) -> bool {
        secret.strip_prefix(self.prefix_and_life().0).is_some_and(|rest| rest.len() == 64)
    }
}

impl ConsoleToken {
    /// A new one, and its secret.
    pub fn new(
        stage: Stage,
        holder: Holder,
        credential: String,
        origin: Option<Origin>,
        now: Time,
        set_back: Span,
    ) -> io::Result<(Self, String)> {
        let (prefix, life) = stage.prefix_and_life();
        let secret = format!("{prefix}{}", new_secret()?);
        Ok((
            Self {
                digest: sha256(&secret),
                holder,
                credential,
                origin,
                expire_time: now + life,
                set_back,
                spent: false,
            },
            secret,
        ))
    }

    pub fn holds(&self, now: Time) -> bool {
        !self.spent && now < self.expire_time
    }

    pub fn caller(&self) -> Caller {
        let person = |subject: &Subject, groups: &[Subject]| {
            Arc::new(Person { subject: subject.clone(), groups: groups.to_vec(), verified: true })
        };
        let kind = match &self.holder {
            Holder::Admin => Kind::Admin,
            Holder::Person { subject } => Kind::Person(person(subject, &[])),
            Holder::Inbox { subject, groups } => Kind::Inbox(person(subject, groups)),
        };
        Caller { kind, credential: format!("console.{}", self.credential) }
    }
}
