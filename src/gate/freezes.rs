//! Freezing and thawing.

use std::sync::Arc;

use super::{Error, Gate, events};
use crate::{
    audit::Event,
    call::Secrets,
    clock::{self, Span},
    identity::Caller,
    policy::Freeze,
    proto::EventKind,
    store::{Record, StoreError, Txn},
};

/// Every check looks at them all, and they must fit one response.
const MOST_FREEZES: usize = 200;

impl Gate {
    pub async fn freeze(&self, caller: &Caller, mut freeze: Freeze, ttl: Option<Span>) -> Result<Freeze, Error> {
        freeze.note = self.policy.load().redactor.text(&freeze.note, &Secrets::default());
        let event = events::by(caller, self.event(EventKind::FreezeCreated));
        let created = self.store.transact(move |txn| {
            if txn.freezes().iter().filter(|freeze| freeze.is_in_force(txn.now)).count() >= MOST_FREEZES {
                return Ok(None);
            }
            save(txn, Freeze { expire_time: ttl.map(|ttl| txn.now + ttl), ..freeze.clone() }, &event).map(Some)
        });
        created.await?.ok_or(Error::Precondition("the limit of 200 freezes is reached; thaw one, and use a wider one"))
    }

    pub async fn thaw(&self, caller: &Caller, id: String) -> Result<(), Error> {
        let event = events::by(caller, self.event(EventKind::FreezeDeleted));
        let thawed = self.store.transact(move |txn| {
            let found = txn.freezes().iter().find(|freeze| freeze.id == id && freeze.is_in_force(txn.now));
            let thawed = found.map(|freeze| Freeze { thawed: true, expire_time: Some(txn.now), ..freeze.clone() });
            thawed.map(|freeze| save(txn, freeze, &event)).transpose()
        });
        thawed.await?.map(drop).ok_or(Error::NotFound("freeze"))
    }

    /// Those in force, oldest first.
    pub fn freezes(&self) -> Vec<Freeze> {
        let mut freezes = Arc::unwrap_or_clone(Arc::clone(&self.store.freezes()));
        freezes.retain(|freeze| freeze.is_in_force(clock::now()));
        freezes
    }
}

fn save(txn: &mut Txn, freeze: Freeze, event: &Event) -> Result<Freeze, StoreError> {
    let event = Event { message: freeze.note.clone(), freeze: Some(Box::new(freeze.clone())), ..event.clone() };
    txn.put([Record::Freeze(freeze.clone())], event).map(|()| freeze)
}
