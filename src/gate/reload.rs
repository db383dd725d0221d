//! Keeps the policy in force in step with its files.
//!
//! It polls their content, since a ConfigMap swaps symlinks, which file watchers miss.

use std::{path::PathBuf, sync::Arc};

use sayso_core::policy::{Policy, Sources};

use super::Gate;
use crate::{audit::Event, proto::EventKind, store::StoreError};

pub struct Reloader {
    gate: Arc<Gate>,
    path: PathBuf,
    /// The files as they were last loaded or refused.
    handled: Sources,
    last_seen: Sources,
}

impl Reloader {
    /// Audits the policy that the gate starts with, which was read from `sources`.
    pub fn start(gate: Arc<Gate>, path: PathBuf, sources: Sources) -> Result<Self, StoreError> {
        admit(&gate, &gate.policy.load())?;
        Ok(Self { gate, path, last_seen: sources.clone(), handled: sources })
    }

    /// A change counts once two polls agree on it. Half of a file that is being written can be a
    /// valid policy that lacks its deny rules.
    pub fn poll(&mut self) {
        let seen = self.handled.again();
        let is_steady = seen == self.last_seen;
        self.last_seen = seen;
        if is_steady && self.last_seen != self.handled {
            // A change that cannot be audited is not made, and the next poll tries again.
            self.reload().ok();
        }
    }

    fn reload(&mut self) -> Result<(), StoreError> {
        let gate = &self.gate;
        let mut sources = Sources::default();
        let loaded = Policy::load(&self.path, &mut sources);
        if sources.contradicts(&self.last_seen) {
            return Ok(());
        }
        match loaded {
            Ok(policy) => {
                admit(gate, &policy)?;
                gate.policy.store(Arc::new(policy));
                gate.policy_error.store(Arc::default());
            }
            Err(error) => {
                let message = error.to_string();
                let policy_version = gate.policy.load().version.clone();
                let refused = gate.event(EventKind::PolicyRefused);
                gate.store.note(Event { message: message.clone(), policy_version, ..refused })?;
                tracing::error!(error = message, "the policy was refused; the last good one stays in force");
                gate.policy_error.store(Arc::new(message));
            }
        }
        self.handled = sources;
        Ok(())
    }
}

fn admit(gate: &Gate, policy: &Policy) -> Result<(), StoreError> {
    gate.store.note(Event { policy_version: policy.version.clone(), ..gate.event(EventKind::PolicyLoaded) })?;
    gate.verifier.follow(policy)?;
    tracing::info!(version = policy.version, "policy loaded");
    Ok(())
}
