//! An authority for a policy's tests. It keeps nothing, and its time is whatever the test says.

use std::time::Duration;

use super::{
    Authority, Clock, Replica, StoreError, Txn,
    authority::{Attempt, AuthorityInfo, Commit},
};

pub struct Scripted(pub Clock);

impl Authority for Scripted {
    fn info(&self) -> AuthorityInfo {
        AuthorityInfo {
            patience: Duration::from_secs(60),
            is_shared: false,
            has_been_current: true,
            clock: self.0.clone(),
            archive: None,
        }
    }

    fn catch_up(&mut self, _: &Replica) -> Result<(), StoreError> {
        Ok(())
    }

    fn commit(&mut self, _: &Txn, _: &Replica, _: Attempt<'_>) -> Result<Commit, StoreError> {
        Ok(Commit::Done(None))
    }

    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError> {
        replica.forget(self.0.read().steady)
    }
}
