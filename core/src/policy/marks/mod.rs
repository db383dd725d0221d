//! Marks: what earlier calls leave behind for the rules of later ones.

mod notes;
mod rule;
mod seen;
mod state;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(super) use self::rule::{Kinds, Marking};
pub use self::{
    notes::Note,
    seen::{Lookup, Marks},
    state::{Action, AwaitedMark, Mark, MarkChange, MarkStore, MarkingCall, Plan, Setting},
};
use super::file::By;
use crate::digest::sha256_of_parts;

/// How many values one mark may have.
pub const MOST_VALUES: usize = 1000;

/// Whose calls count together, within one agent. With neither field, they all do. Stored as JSON, in the journal too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub conversation: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub requester: String,
}

impl Owner {
    pub(super) fn new(by: By, conversation: &str, requester: &str) -> Self {
        match by {
            By::Conversation => Self { conversation: conversation.into(), ..Self::default() },
            By::Requester => Self { requester: requester.into(), ..Self::default() },
            By::Agent => Self::default(),
        }
    }

    /// The id under which all the values of one of its marks are kept.
    pub fn slot(&self, agent: &str, name: &str) -> String {
        sha256_of_parts(["mark", agent, name, &self.conversation, &self.requester])[..32].to_owned()
    }
}

/// One value of a mark. Values are compared as text, so `7` and `"7"` are the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MarkValue {
    /// Empty for a mark that has no value.
    pub digest: String,
    pub text: String,
}

impl MarkValue {
    pub fn new(text: String) -> Self {
        Self { digest: sha256_of_parts([&text])[..32].to_owned(), text }
    }
}
