//! Putting and removing records, and keeping what is derived from them in step.

use std::{collections::HashSet, sync::Arc};

use sayso_core::{
    approval::{Approval, ApprovalState},
    policy::CountedCall,
    time::Time,
};

use super::{
    View,
    record::{Record, keys},
    view::Found,
};

impl View {
    /// Puts a record in the replica, or leaves it to the archive.
    pub(super) fn put(&mut self, record: Record) -> Found<()> {
        // The journal lacks the hashes by which a call that held a secret is known again.
        let is_journaled_in_part = self.agent.is_none() && matches!(&record, Record::Approval(one) if one.holds_secret);
        let is_kept = record.is_live() || !self.drops || is_journaled_in_part;
        self.write(record, is_kept)
    }

    pub(super) fn write(&mut self, record: Record, is_kept: bool) -> Found<()> {
        let key = record.key();
        let old = self.record(&key)?;
        if let Some(old) = &old {
            self.index(old, false)?;
        }
        if is_kept {
            self.draft.set(&key, Some(&serde_json::to_vec(&record)?));
            self.index(&record, true)?;
        } else if old.is_some() {
            self.draft.set(&key, None);
        }
        if let Record::Approval(approval) = &record {
            let was = old.and_then(Record::into_approval);
            // A closed one that the replica lacks has come from the archive.
            let old_state = was.as_ref().map(|was| was.state);
            if old_state.map_or(approval.is_open(), |state| state != approval.state) {
                self.old_states.push((self.changed.len(), old_state));
            }
            let is_pending = |one: &Approval| one.state == ApprovalState::Pending;
            if is_pending(approval) && !was.as_ref().is_some_and(is_pending) {
                self.scopes.get_mut().add_to(&keys::pending_count(&approval.key));
            }
            if !approval.is_open() && was.is_some_and(|was| was.is_open()) {
                self.trim_payload(approval)?;
            }
            if !is_kept {
                self.drop_payload(approval)?;
            }
        }
        self.update_offer_of(&record)?;
        if !is_kept {
            self.dropped.insert(key, record.clone());
        }
        self.changed.push(record);
        Ok(())
    }

    pub(super) fn remove(&mut self, key: &str) -> Found<()> {
        let Some(record) = self.record(key)? else { return Ok(()) };
        self.index(&record, false)?;
        self.draft.set(key, None);
        self.update_offer_of(&record)?;
        let Record::Approval(approval) = &record else { return Ok(()) };
        self.store_payload(&approval.id, &[])
    }

    /// Drops some of the records whose time is up, and says how many.
    pub(super) fn forget(&mut self, now: Time) -> Found<usize> {
        let due = self.due(keys::FORGET, now)?;
        due.iter().try_for_each(|key| self.remove(key)).map(|()| due.len())
    }

    /// Drops the records that are not `live`. Watchers hear that the open approvals among them have expired.
    pub(super) fn keep_only(&mut self, live: &HashSet<String>, now: Time) -> Found<()> {
        for prefix in keys::RECORDS {
            let keys = self.draft.scan(prefix, "").map(|entry| Ok(String::from_utf8_lossy(&entry?.0).into_owned()));
            for key in
                keys.filter(|key| !key.as_ref().is_ok_and(|key| live.contains(key))).collect::<Found<Vec<_>>>()?
            {
                if let Some(Record::Approval(mut approval)) = self.record(&key)? {
                    approval.lapse(now);
                    self.changed.extend(approval.expire(now).then_some(Record::Approval(approval)));
                }
                self.remove(&key)?;
            }
        }
        // One that went may have been the latest of its key, in the place of one that is still open.
        for approval in self.open_approvals("").collect::<Found<Vec<_>>>()?.into_iter().map(Record::Approval) {
            self.index(&approval, false)?;
            self.index(&approval, true)?;
        }
        Ok(())
    }

    /// Adds or removes all that points to a record, or counts it.
    fn index(&mut self, record: &Record, present: bool) -> Found<()> {
        let key = record.key();
        let pointer = present.then_some(key.as_bytes());
        record.indexes().into_iter().for_each(|index| self.draft.set(index, pointer));
        self.cache(record, present);
        match record {
            Record::CountedCall(CountedCall { window, amount, .. }) => {
                self.adjust_count(&keys::window_count(window), present)?;
                let sum = self.window_sum(window)?;
                let sum = if present { sum.plus(*amount) } else { sum.less(*amount) };
                self.draft.set(keys::window_sum(window), (!sum.is_zero()).then_some(&serde_json::to_vec(&sum)?));
            }
            Record::Mark(mark) => self.adjust_count(&keys::mark_count(&mark.slot), present)?,
            Record::Approval(approval) => {
                if self
                    .pointed_at(&keys::latest(&approval.key))?
                    .is_none_or(|latest| keys::order(&latest) <= keys::order(approval))
                {
                    self.draft.set(keys::latest(&approval.key), pointer);
                }
                if matches!(approval.state, ApprovalState::Used | ApprovalState::Rejected)
                    && self
                        .pointed_at(&keys::last_settled(&approval.key))?
                        .is_none_or(|last| last.close_time <= approval.close_time)
                {
                    self.draft.set(keys::last_settled(&approval.key), pointer);
                }
                if approval.state == ApprovalState::Pending {
                    self.adjust_count(&keys::pending_count(&approval.key), present)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds a record to those that are kept in memory, or removes it, if it is of such a kind.
    pub(super) fn cache(&mut self, record: &Record, present: bool) {
        match record {
            Record::Freeze(freeze) => {
                let freezes = Arc::make_mut(&mut self.freezes);
                freezes.retain(|other| other.id != freeze.id);
                freezes.extend(present.then(|| freeze.clone()));
                freezes.sort_by(|a, b| a.id.cmp(&b.id));
            }
            Record::Agent { name, roles, .. } => {
                let agent_roles = Arc::make_mut(&mut self.agent_roles);
                agent_roles.remove(name);
                agent_roles.extend(present.then(|| (name.clone(), roles.clone())));
            }
            _ => {}
        }
    }

    fn adjust_count(&mut self, key: &str, up: bool) -> Found<()> {
        let count = self.count(key)?.saturating_add_signed(if up { 1 } else { -1 });
        self.draft.set(key, (count > 0).then_some(count.to_string().as_bytes()));
        Ok(())
    }

    fn update_offer_of(&mut self, record: &Record) -> Found<()> {
        match record {
            Record::Approval(approval) => self.update_offer(&approval.key.agent, &approval.key.conversation),
            Record::Claim(claim) => self.update_offer(&claim.agent, &claim.conversation),
            _ => Ok(()),
        }
    }
}
