//! The use cases. Each returns only after its record is safe, and none knows which store it has.

mod approvals;
mod check;
mod events;
mod handshake;
mod record;
mod reload;
mod wording;

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Semaphore;

pub use self::{
    approvals::{ApprovalFilter, Shown, expire_due},
    check::Checked,
    record::{Answer, Decision, Recorded},
    reload::Reloader,
};
use crate::{
    audit::{Event, Journal},
    call::{ArgsError, limits::OverLimit},
    identity::Caller,
    policy::Policy,
    proto::EventKind,
    store::{Store, StoreError},
};

/// How many checks may be running slow rules, or parsing large arguments, at once.
const SLOW_CHECKS: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Args(#[from] ArgsError),
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
    #[error("page_token is not from an earlier page")]
    BadPageToken,
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("{0}")]
    Unavailable(#[from] StoreError),
    #[error("too many checks with large arguments are waiting; try again")]
    Busy,
    #[error("this watch fell too far behind; watch again")]
    Behind,
}

pub struct Gate {
    pub agent: String,
    pub policy: Arc<ArcSwap<Policy>>,
    pub journal: Arc<Journal>,
    pub store: Store,
    /// Why the policy on disk is not the one in force; empty if it is.
    pub policy_error: ArcSwap<String>,
    slow_checks: Arc<Semaphore>,
}

impl Gate {
    pub fn new(agent: String, policy: Arc<ArcSwap<Policy>>, journal: Arc<Journal>, store: Store) -> Self {
        let slow_checks = Arc::new(Semaphore::new(SLOW_CHECKS));
        Self { agent, policy, journal, store, policy_error: ArcSwap::default(), slow_checks }
    }

    /// Why calls are being refused for want of storage, if they are.
    pub fn fault(&self) -> Option<String> {
        let journal = self.journal.fault().map(|why| format!("the journal failed: {why}"));
        journal.or_else(|| self.store.fault().map(|error| error.0))
    }

    /// Audits a credential's try at an RPC that is not its to call.
    pub fn refuse_access(&self, caller: &Caller, rpc: &str) -> Result<(), StoreError> {
        let (actor, credential) = (caller.credential.clone(), caller.credential.clone());
        self.audit(Event { actor, credential, message: format!("{rpc:.200}"), ..self.event(EventKind::AccessRefused) })
    }

    fn event(&self, kind: EventKind) -> Event {
        Event { agent: self.agent.clone(), ..Event::new(kind) }
    }

    /// Records something that depends on no stored state.
    fn audit(&self, event: Event) -> Result<(), StoreError> {
        Ok(self.journal.append(&[event])?)
    }
}
