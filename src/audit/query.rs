//! What a reader asks of the audit.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use sayso_core::{reason::Reason, time::Time};

use super::Event;
use crate::proto::{EventKind, Verdict};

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
    /// The first moment that is left out.
    pub until: Option<Time>,
    pub kinds: Vec<EventKind>,
    pub verdicts: Vec<Verdict>,
    pub reasons: Vec<Reason>,
    pub actor: String,
    pub tool: String,
    pub requester: String,
    pub conversation: String,
    pub approval_ids: Vec<String>,
    pub agent: String,
    pub decision_id: String,
    /// What the arguments must hold, as [`Filter::search_for`] makes it.
    pub search: Option<Regex>,
    /// Says which events the reader may see.
    pub rights: Option<Rights>,
}

pub type Rights = Arc<dyn Fn(&Event) -> bool + Send + Sync>;

impl Filter {
    /// Finds text in canonical JSON, in any letter case. People type a value as it is, or copy it from an event, where
    /// its quotes, backslashes and line ends are escaped. Both are found.
    pub fn search_for(text: &str) -> Result<Regex, regex::Error> {
        let quoted = serde_json::Value::from(text).to_string();
        let spellings = [text, &quoted[1..quoted.len() - 1]].map(regex::escape);
        RegexBuilder::new(&spellings.join("|")).case_insensitive(true).build()
    }

    pub fn matches(&self, event: &Event) -> bool {
        let fields = [
            (&self.tool, &event.tool),
            (&self.requester, &event.requester),
            (&self.conversation, &event.conversation),
            (&self.agent, &event.agent),
            (&self.decision_id, &event.decision_id),
        ];
        fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && (self.actor.is_empty() || self.actor.eq_ignore_ascii_case(&event.actor))
            && (self.approval_ids.is_empty()
                || self.approval_ids.iter().any(|id| *id == event.approval_id || event.standing_ids.contains(id)))
            && (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && (self.verdicts.is_empty() || self.verdicts.contains(&event.verdict))
            && (self.reasons.is_empty() || self.reasons.contains(&event.reason))
            && self.since.is_none_or(|since| event.time >= since)
            && self.until.is_none_or(|until| event.time < until)
            && self.search.as_ref().is_none_or(|search| search.is_match(&event.args_json))
            && self.rights.as_ref().is_none_or(|may_see| may_see(event))
    }
}
