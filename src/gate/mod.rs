//! The use cases. Each returns only after its record is safe, and none knows which store it has.

mod approvals;
mod check;
mod claims;
mod console;
mod events;
mod freezes;
mod grants;
mod handshake;
mod keys;
mod record;
mod reload;
#[cfg(test)]
mod tests;
mod wording;
mod workers;

use std::{io, sync::Arc};

use arc_swap::ArcSwap;

pub use self::{
    approvals::{ApprovalFilter, Shown, Viewer},
    check::Checked,
    claims::Wanted,
    grants::{Redeemed, Report},
    record::{Answer, Decision, Recorded},
    reload::Reloader,
};
use crate::{
    audit::{Batch, Event, Journal},
    call::{ArgsError, limits::OverLimit},
    identity::{Caller, SigningKey, Verifier},
    policy::Policy,
    proto::EventKind,
    store::{Authority, Replica, Store, StoreError, Txn},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Args(#[from] ArgsError),
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
    #[error("page_token is not from an earlier page")]
    BadPageToken,
    #[error("this link has been used, or is over ten minutes old; ask for a new one")]
    BadLink,
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("{0}")]
    Precondition(&'static str),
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
    pub verifier: Verifier,
    pub signing_key: Arc<ArcSwap<SigningKey>>,
    /// Why the policy on disk is not the one in force; empty if it is.
    pub policy_error: ArcSwap<String>,
    workers: workers::Workers,
    checks: Batch,
}

impl Gate {
    pub fn start(
        agent: String,
        policy: Arc<ArcSwap<Policy>>,
        signing_key: Arc<ArcSwap<SigningKey>>,
        journal: Arc<Journal>,
        (replica, authority): (Arc<Replica>, Box<dyn Authority>),
    ) -> io::Result<Self> {
        let (name, key) = (agent.clone(), signing_key.clone());
        let upkeep = move |txn: &mut Txn| {
            keys::publish(txn, &name, &key.load())?;
            approvals::expire_due(txn)
        };
        Ok(Self {
            agent,
            policy,
            journal,
            store: Store::start(replica, authority, Box::new(upkeep))?,
            verifier: Verifier::new(),
            signing_key,
            policy_error: ArcSwap::default(),
            checks: Batch::default(),
            workers: workers::Workers::start()?,
        })
    }

    /// Why calls are being refused for want of storage, if they are.
    pub fn fault(&self) -> Option<String> {
        let journal = self.journal.fault().map(|why| format!("the journal failed: {why}"));
        journal.or_else(|| self.store.fault().map(|error| error.0))
    }

    /// Audits a credential's try at an RPC that is not its to call.
    pub fn refuse_access(&self, caller: &Caller, rpc: &str) -> Result<(), StoreError> {
        self.audit(Event { message: format!("{rpc:.200}"), ..events::by(caller, self.event(EventKind::AccessRefused)) })
    }

    /// Does small work here and now. Slow work goes to other threads, so as to hold nobody up. `size` is that of
    /// the arguments.
    async fn where_it_fits<T: Send + 'static>(
        self: &Arc<Self>,
        size: usize,
        is_slow: bool,
        work: impl FnOnce(&Self, &Policy) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if !is_slow {
            return work(self, &self.policy.load());
        }
        let gate = self.clone();
        let done = Box::pin(self.workers.run(size, move || work(&gate, &gate.policy.load_full())));
        done.await.ok_or(Error::Busy)?
    }

    fn event(&self, kind: EventKind) -> Event {
        Event { agent: self.agent.clone(), ..Event::new(kind) }
    }

    /// Records something that depends on no stored state.
    fn audit(&self, event: Event) -> Result<(), StoreError> {
        Ok(self.journal.append(&[event])?)
    }
}
