//! What makes two calls the same call.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    call::{Level, Subject},
    digest::sha256_of_parts,
    policy::Quorum,
};

/// Identifies the call that an approval is for. It leaves out sessions, call ids and connections, so that an approval
/// outlives them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub agent: String,
    pub requester: Subject,
    pub conversation: String,
    pub tool: String,
    pub level: Level,
    /// `None` in the journal where the call holds a secret, which its hash would let one guess.
    pub hashes: Option<Hashes>,
    pub quorum: Quorum,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub proposal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashes {
    pub args: String,
    pub preview: String,
    /// Empty where the call has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub labels: String,
}

impl Key {
    pub fn digest(&self) -> String {
        let Self { agent, requester, conversation, tool, level, hashes, quorum, proposal } = self;
        let (args, preview) = hashes.as_ref().map_or(("", ""), |hashes| (&hashes.args, &hashes.preview));
        let who = format!("{} {} {} {proposal}", quorum.requester, quorum.others, quorum.role);
        // Without labels or named people, the digest is the one that format 1 stored.
        let who = if quorum.lists().next().is_some() { who + &json!(quorum).to_string() } else { who };
        let labels = hashes.iter().map(|hashes| hashes.labels.as_str()).filter(|labels| !labels.is_empty());
        let parts = [agent, requester.as_str(), conversation, tool, level.as_str(), args, preview, &who];
        sha256_of_parts(parts.into_iter().chain(labels))
    }

    /// A digest of who asks for what, whatever the preview, the labels and the policy's view of it.
    pub fn digest_of_arguments(&self) -> String {
        let args = self.hashes.as_ref().map_or("", |hashes| &hashes.args);
        sha256_of_parts([&self.agent, self.requester.as_str(), &self.conversation, &self.tool, args])
    }

    /// The parts in which `call` is not this call. Hashes that were not kept cannot differ, and
    /// an approval without them cannot be spent.
    pub fn differences(&self, call: &Self) -> Vec<&'static str> {
        let Self { agent, requester, conversation, tool, level, hashes, quorum, proposal } = self;
        let hashes = hashes.as_ref().zip(call.hashes.as_ref());
        let parts = [
            ("agent", *agent != call.agent),
            ("requester", *requester != call.requester),
            ("conversation", *conversation != call.conversation),
            ("tool", *tool != call.tool),
            ("level", *level != call.level),
            ("arguments", hashes.is_some_and(|(ours, theirs)| ours.args != theirs.args)),
            ("preview", hashes.is_some_and(|(ours, theirs)| ours.preview != theirs.preview)),
            ("labels", hashes.is_some_and(|(ours, theirs)| ours.labels != theirs.labels)),
            ("quorum", *quorum != call.quorum),
            ("propose-only status", *proposal != call.proposal),
        ];
        parts.into_iter().filter(|(_, differs)| *differs).map(|(part, _)| part).collect()
    }
}
