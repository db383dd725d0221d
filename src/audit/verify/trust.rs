//! The public keys and checkpoints that were kept apart from the audit, against which it is verified.

use std::collections::BTreeMap;

use sayso_core::jwt::{KeySet, Unverified};

use crate::audit::checkpoint::Checkpoint;

pub struct Trust {
    keys: KeySet,
    /// The kept checkpoints, by chain and then by sequence.
    kept: BTreeMap<String, BTreeMap<u64, Checkpoint>>,
}

impl Trust {
    pub fn new(keys: KeySet) -> Self {
        Self { keys, kept: BTreeMap::new() }
    }

    /// Adds a checkpoint that was kept elsewhere.
    pub fn keep(&mut self, signature: &str) -> Result<(), &'static str> {
        let checkpoint = self.verify(signature)?;
        self.kept.entry(checkpoint.chain.clone()).or_default().insert(checkpoint.sequence, checkpoint);
        Ok(())
    }

    /// Returns what was signed. An error completes a sentence whose subject is the checkpoint.
    pub(super) fn verify(&self, signature: &str) -> Result<Checkpoint, &'static str> {
        self.keys.verify(signature).map_err(|failure| match failure {
            Unverified::UnknownKey => "is signed by a key that was not given; give every key that has been in use, as /.well-known/jwks.json lists them",
            _ => "has a bad signature",
        })
    }

    pub(super) fn kept_of(&self, chain: &str) -> Option<&BTreeMap<u64, Checkpoint>> {
        self.kept.get(chain)
    }

    pub(super) fn kept_count(&self) -> usize {
        self.kept.values().map(BTreeMap::len).sum()
    }
}
