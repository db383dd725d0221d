//! A host's lease on one conversation's answers, so that of several replicas only one resumes it.

use serde::{Deserialize, Serialize};

use crate::{
    digest::{new_id, sha256_of_parts},
    time::{Span, Time},
};

/// Stored as JSON, in the journal too. A conversation has one at most, which the next replaces.
#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    /// The id is the slot, which is a digest of the agent and the conversation, then a dot and a unique suffix.
    pub id: String,
    pub agent: String,
    pub conversation: String,
    /// This is empty once the claim is finished.
    pub approval_ids: Vec<String>,
    pub expire_time: Time,
}

impl Claim {
    /// How long after its lease it may still be renewed or finished, if no other host has taken over.
    pub const KEPT_FOR: Span = Span::hours(1);

    pub fn new(agent: &str, conversation: &str, approval_ids: Vec<String>, expire_time: Time) -> Self {
        let id = format!("{}.{}", Self::slot(agent, conversation), new_id("cl"));
        Self { id, agent: agent.to_owned(), conversation: conversation.to_owned(), approval_ids, expire_time }
    }

    pub fn slot(agent: &str, conversation: &str) -> String {
        sha256_of_parts([agent, conversation])[..32].to_owned()
    }

    pub fn slot_of(id: &str) -> &str {
        id.split('.').next().unwrap_or(id)
    }
}
