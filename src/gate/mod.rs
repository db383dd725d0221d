//! The use cases. Each returns only after its record is safe, and none knows which store it has.

mod answerer;
mod approvals;
mod change;
mod check;
mod claims;
mod clock_steps;
mod console;
mod events;
mod freeze_preview;
mod freezes;
mod full_approval;
mod grants;
mod guard;
mod guarded;
mod judge;
mod keys;
mod marks;
mod masking;
mod memory;
mod permissions;
mod raise_budget;
mod record;
mod rejections;
mod reload;
mod renaming;
mod replay;
mod requester;
mod results;
mod roles;
mod shared_names;
#[cfg(test)]
mod simulation;
mod standing;
mod stopping;
#[cfg(test)]
mod tests;
mod upkeep;
mod viewer;
mod watch;
mod wording;
mod workers;

use std::{io, sync::Arc};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use sayso_core::{
    call::{ArgsError, limits::OverLimit},
    policy::Policy,
};

pub use self::{
    approvals::ApprovalFilter,
    change::Change,
    check::Checked,
    claims::Wanted,
    console::Withdrawn,
    full_approval::FullApproval,
    grants::Redeemed,
    memory::{Budget, MemoryFilter},
    record::{Answer, Decision, Recorded, Stand},
    reload::Reloader,
    replay::{decide_again, is_whole},
    results::Report,
    stopping::Revocation,
    viewer::Viewer,
    wording::call_changed,
};
use self::{raise_budget::RaiseBudget, roles::RoleLookup, shared_names::SharedNames, upkeep::upkeep};
use crate::{
    audit::{Event, Journal},
    identity::{Caller, SigningKey, Verifier},
    proto::EventKind,
    store::{Authority, Replica, Store, StoreError},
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
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("no such {0}")]
    NotFound(&'static str),
    /// It is there, but is not this person's to see.
    #[error("{0}")]
    Hidden(String),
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
    pub roles: RoleLookup,
    raise_budget: Arc<RaiseBudget>,
    shared_names: SharedNames,
    /// The withdrawn tokens whose sessions have not been closed in the store yet.
    withdrawals: Mutex<Vec<Withdrawn>>,
}

impl Gate {
    pub fn start(
        agent: String,
        policy: Arc<ArcSwap<Policy>>,
        signing_key: Arc<ArcSwap<SigningKey>>,
        journal: Arc<Journal>,
        (replica, authority): (Arc<Replica>, Box<dyn Authority>),
    ) -> io::Result<Self> {
        let info = authority.info();
        let roles = RoleLookup::new(agent.clone(), policy.clone(), info.is_shared);
        let upkeep = upkeep(roles.clone(), signing_key.clone(), info.clock);
        Ok(Self {
            agent,
            policy,
            store: Store::start(replica, journal.clone(), authority, upkeep)?,
            journal,
            verifier: Verifier::new(),
            signing_key,
            policy_error: ArcSwap::default(),
            workers: workers::Workers::start()?,
            roles,
            raise_budget: Arc::default(),
            shared_names: SharedNames::default(),
            withdrawals: Mutex::default(),
        })
    }

    /// Audits a credential's try at something that is not its to do.
    pub async fn refuse_access(&self, caller: &Caller, what: &str) -> Result<(), StoreError> {
        let event = events::by(caller, self.event(EventKind::AccessRefused));
        self.store.record(Box::new(Event { message: format!("{what:.200}"), ..event })).await.map(drop)
    }

    /// Does small work here and now. Slow work goes to other threads, so as to hold nobody up. `size` is that of
    /// the arguments.
    async fn run_sized<T: Send + 'static>(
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
}
