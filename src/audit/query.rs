//! What a reader asks of the audit.

use std::sync::Arc;

use sayso_core::time::Time;

use super::Event;
use crate::proto::EventKind;

pub struct Query {
    pub filter: Filter,
    /// The answer begins after this cursor, or at the oldest event if it is empty.
    pub cursor: String,
    /// Only this many of the newest events are wanted. Zero asks for all.
    pub last: usize,
    /// Whether to go on with new events as they are written.
    pub follow: bool,
}

/// Empty fields match everything.
#[derive(Default)]
pub struct Filter {
    pub since: Option<Time>,
    pub kinds: Vec<EventKind>,
    pub tool: String,
    pub requester: String,
    pub conversation: String,
    pub approval_id: String,
    pub agent: String,
    pub decision_id: String,
    /// Says which events the reader may see.
    pub rights: Option<Rights>,
}

pub type Rights = Arc<dyn Fn(&Event) -> bool + Send + Sync>;

impl Filter {
    pub fn matches(&self, event: &Event) -> bool {
        let fields = [
            (&self.tool, &event.tool),
            (&self.requester, &event.requester),
            (&self.conversation, &event.conversation),
            (&self.agent, &event.agent),
            (&self.decision_id, &event.decision_id),
        ];
        fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && (self.approval_id.is_empty()
                || self.approval_id == event.approval_id
                || event.standing_ids.contains(&self.approval_id))
            && (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && self.since.is_none_or(|since| event.time >= since)
            && self.rights.as_ref().is_none_or(|may_see| may_see(event))
    }
}
