//! Finding standing approvals. Any that is found may have run out of time.

use sayso_core::{
    approval::{Key, Standing},
    policy::{Phrase, Scope},
};

use super::{
    View,
    record::{Record, keys},
    view::Found,
};

impl View {
    pub fn standing(&self, id: &str) -> Found<Option<Standing>> {
        Ok(self.by_id(self.record(&[keys::STANDING, id].concat())?).and_then(as_standing))
    }

    /// All whose ids come after `after`, ended ones too. Oldest first.
    pub fn all_standing(&self, after: &str) -> impl Iterator<Item = Found<Standing>> + use<'_> {
        self.require_current();
        self.scan(keys::STANDING, after, as_standing)
    }

    /// Those of a conversation that have not been ended.
    pub fn standing_in(&self, conversation: &str) -> impl Iterator<Item = Found<Standing>> + use<'_> {
        self.require_current();
        self.indexed_standing(&keys::standing_in(conversation))
    }

    /// The open ones that hold one phrase of a call's scope. Oldest first.
    pub fn covering(
        &self,
        call: &Key,
        scope: &Scope,
        phrase: &Phrase,
    ) -> impl Iterator<Item = Found<Standing>> + use<'_> {
        self.read_conversation(&call.agent, &call.conversation);
        let prefix = keys::covering((&call.agent, &call.requester, &call.conversation), scope);
        self.indexed_standing(&format!("{prefix}{}/", phrase.digest))
    }

    fn indexed_standing(&self, prefix: &str) -> impl Iterator<Item = Found<Standing>> + use<'_> {
        let entries = self.draft.scan(prefix, "");
        entries
            .filter_map(|entry| entry.and_then(|(_, key)| self.standing_at(&String::from_utf8_lossy(&key))).transpose())
    }

    fn standing_at(&self, key: &str) -> Found<Option<Standing>> {
        Ok(self.record(key)?.and_then(as_standing))
    }
}

fn as_standing(record: Record) -> Option<Standing> {
    if let Record::Standing(standing) = record { Some(standing) } else { None }
}
