//! An index of the conversations that a host can claim: those that have answers, and that no host holds.
//!
//! It lets a claim cost the same however many answers are stored. Each conversation on offer is listed by the age of
//! its oldest answer, and by its name.

use sayso_core::{approval::Claim, time::Time};

use super::{
    View,
    record::{Record, keys},
    view::Found,
};

/// How many entries of each list one claim looks at.
const LOOK: usize = 64;

impl View {
    /// A conversation on offer whose name has this prefix. It is the one with the oldest answer, unless many with this
    /// prefix are waiting behind many without it.
    pub fn offered(&self, agent: &str, prefix: &str, all_answered: bool) -> Found<Option<String>> {
        self.require_current();
        let mut candidates = Vec::new();
        for has_pending in [false, true].into_iter().filter(|has_pending| !(all_answered && *has_pending)) {
            let by_age = self.draft.scan(&keys::offers_by_age(agent, has_pending), "");
            let by_name = self.draft.scan(&(keys::offers_by_name(agent, has_pending) + prefix), "");
            for entry in by_age.take(LOOK).chain(by_name.take(LOOK)) {
                candidates.push(serde_json::from_slice::<(String, String)>(&entry?.1)?);
            }
        }
        let wanted = candidates.into_iter().filter(|(_, conversation)| conversation.starts_with(prefix));
        Ok(wanted.min().map(|(_, conversation)| conversation))
    }

    /// Puts some of the conversations whose leases have run out back on offer.
    pub(super) fn end_leases(&mut self, now: Time) -> Found<()> {
        for key in self.due(keys::LEASE, now)? {
            if let Some(Record::Claim(claim)) = self.record(&key)? {
                keys::lease(&claim).into_iter().for_each(|index| self.draft.set(index, None));
                self.update_offer(&claim.agent, &claim.conversation)?;
            }
        }
        Ok(())
    }

    /// Called after each change to a conversation's approvals or its claim.
    pub(super) fn update_offer(&mut self, agent: &str, conversation: &str) -> Found<()> {
        if self.agent.as_ref().is_some_and(|own| **own != *agent) {
            return Ok(());
        }
        let slot = Claim::slot(agent, conversation);
        if let Some(listed) = self.draft.get(&keys::offer(&slot))? {
            let listed: [String; 2] = serde_json::from_slice(&listed)?;
            listed.into_iter().chain([keys::offer(&slot)]).for_each(|key| self.draft.set(key, None));
        }
        let answered = keys::answered(&slot);
        let Some((oldest, _)) = self.draft.scan(&answered, "").next().transpose()? else { return Ok(()) };
        if self.draft.get(&keys::leased(&slot))?.is_some() {
            return Ok(());
        }
        let order = String::from_utf8_lossy(&oldest[answered.len()..]);
        let has_pending = self.draft.scan(&keys::waiting(&slot), "").next().transpose()?.is_some();
        // The slash keeps a name that is the whole prefix inside that prefix's scan.
        let listed = [
            keys::offers_by_age(agent, has_pending) + &order,
            keys::offers_by_name(agent, has_pending) + conversation + "/",
        ];
        let entry = serde_json::to_vec(&(order, conversation))?;
        listed.iter().for_each(|key| self.draft.set(key, Some(&entry)));
        self.draft.set(keys::offer(&slot), Some(&serde_json::to_vec(&listed)?));
        Ok(())
    }
}
