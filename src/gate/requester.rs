//! Finds out who a call is made for.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sayso_core::{
    call::{Call, Person, Requester},
    policy::{Denial, Purpose},
    reason::Reason,
};

use super::{Gate, wording};

/// Who the call is for, if anyone; or why that could not be established.
pub type Identified = Result<Option<Arc<Person>>, Denial>;

impl Gate {
    /// Also returns the time that was spent waiting for the store.
    pub(super) async fn identify(&self, call: &Call, requester: Option<Requester>) -> (Identified, Duration) {
        let requester = match (requester, &call.approval_id) {
            _ if !self.store.knows_freezes() => Err(wording::store_unavailable()),
            (Some(Requester::Named(person)), _) => Ok(Some(Arc::new(person))),
            (Some(Requester::Token(token)), _) => {
                let verified =
                    Box::pin(self.verifier.verify(&self.policy.load_full(), &token, Purpose::Requester)).await;
                verified.map(Some).map_err(|cause| Denial::new(Reason::InvalidToken, cause))
            }
            (None, Some(id)) => {
                let began = Instant::now();
                let requester = Box::pin(self.requester_of(id.clone())).await;
                return (requester.map(Arc::new).map(Some), began.elapsed());
            }
            (None, None) => Ok(None),
        };
        (requester, Duration::ZERO)
    }

    async fn requester_of(&self, id: String) -> Result<Person, Denial> {
        let found =
            self.store.transact(move |txn| txn.approval(&id)).await.map_err(|_| wording::store_unavailable())?;
        let own = found.filter(|approval| approval.key.agent == self.agent);
        own.map(|approval| approval.requester()).ok_or_else(wording::approval_not_found)
    }
}
