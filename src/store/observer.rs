//! Lets metrics and telemetry hear of what this sidecar has recorded. In a fleet, each thing is heard by one sidecar.

use std::sync::{Arc, OnceLock};

use sayso_core::approval::{Approval, ApprovalState};

use crate::audit::Event;

/// It is called on the threads that answer and commit, and must not wait.
pub trait Observer: Send + Sync {
    fn recorded(&self, event: &Event);

    /// An approval has a new state. `was` is `None` for one that has just been raised.
    fn changed(&self, was: Option<ApprovalState>, approval: &Approval);
}

pub type ObserverSlot = Arc<OnceLock<Box<dyn Observer>>>;
