//! Public keys, which travel through the store so that any replica can verify any grant.

use super::{Error, Gate};
use crate::{
    audit::Event,
    identity::{PublicKey, SigningKey},
    proto::EventKind,
    store::{Record, StoreError, Txn, View},
};

pub fn publish(txn: &mut Txn, agent: &str, key: &SigningKey) -> Result<(), StoreError> {
    if txn.public_key(&key.public.kid)?.is_some() {
        return Ok(());
    }
    let message = format!("the signing key {} is in use", key.public.kid);
    let event = Event { agent: agent.to_owned(), message, ..Event::new(EventKind::Checkpoint) };
    txn.put([Record::PublicKey(key.public.clone())], event)
}

impl Gate {
    /// The key in use, and all that have ever been.
    pub async fn public_keys(&self) -> Result<Vec<PublicKey>, Error> {
        let mut keys = self.store.read(|view| view.public_keys()).await?;
        let own = self.signing_key.load().public.clone();
        keys.retain(|key| *key != own);
        keys.insert(0, own);
        Ok(keys)
    }

    pub(super) async fn public_key(&self, kid: String) -> Result<Option<PublicKey>, Error> {
        let own = self.signing_key.load().public.clone();
        if own.kid == kid {
            return Ok(Some(own));
        }
        let find = move |view: &View| view.public_key(&kid);
        match self.store.read(find.clone()).await {
            Ok(Some(key)) => Ok(Some(key)),
            _ => Ok(self.store.transact(move |txn| find(txn)).await?),
        }
    }
}
