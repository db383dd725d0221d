//! What makes two calls the same call.

use serde::{Deserialize, Serialize};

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
    pub proposal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashes {
    pub args: String,
    pub preview: String,
}

impl Key {
    pub fn digest(&self) -> String {
        let Self { agent, requester, conversation, tool, level, hashes, quorum, proposal } = self;
        let (args, preview) = hashes.as_ref().map_or(("", ""), |hashes| (&hashes.args, &hashes.preview));
        let who = format!("{} {} {} {proposal}", quorum.requester, quorum.others, quorum.role);
        sha256_of_parts([agent, requester.as_str(), conversation, tool, level.as_str(), args, preview, &who])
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
            ("quorum", *quorum != call.quorum),
            ("propose-only status", *proposal != call.proposal),
        ];
        parts.into_iter().filter(|(_, differs)| *differs).map(|(part, _)| part).collect()
    }
}
