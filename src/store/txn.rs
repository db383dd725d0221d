//! A transaction: it reads the state, its own changes included, and says what happened.

use std::ops::Deref;

use prost::Message;
use sayso_core::{
    approval::{Approval, ApprovalState},
    time::Time,
};
use serde_json::value::to_raw_value;

use super::{
    StoreError, View,
    clock::Reading,
    record::{Record, keys},
};
use crate::{audit::Event, store::Payload};

pub struct Txn {
    /// The authority's time.
    pub now: Time,
    /// The same, less any doubtful step forward. Freezes and limits go by it.
    pub steady: Time,
    pub(super) view: View,
    /// Each carries the records that it changed, redacted.
    pub(super) events: Vec<Event>,
    /// It holds a new payload, which no event carries.
    pub(super) has_payload: bool,
    /// Roughly the bytes to commit.
    pub(super) size: usize,
}

impl Txn {
    pub(super) fn new(view: View, Reading { now, steady }: Reading) -> Self {
        Self { now, steady, view, events: Vec::new(), has_payload: false, size: 0 }
    }

    pub(super) fn changes_state(&self) -> bool {
        self.has_payload || !self.view.changed.is_empty()
    }

    /// The approvals whose state it changed, each with the state that it had, unless it is new.
    pub(super) fn changes_of_state(&self) -> impl Iterator<Item = (Option<ApprovalState>, &Approval)> {
        self.view.old_states.iter().filter_map(|&(place, was)| match self.view.changed.get(place)? {
            Record::Approval(approval) => Some((was, approval)),
            _ => None,
        })
    }

    /// Audits something that changes no record.
    pub fn record(&mut self, event: Event) {
        self.size += event.bulk();
        self.events.push(event);
    }

    /// Saves an approval. There is no change without its event.
    pub fn save(&mut self, approval: &Approval, event: Event) -> Result<(), StoreError> {
        self.put([Record::Approval(approval.clone())], event)
    }

    pub fn save_payload(&mut self, approval: &Approval, payload: &Payload) -> Result<(), StoreError> {
        self.has_payload = true;
        self.view.scopes.get_mut().write_record(&Record::Approval(approval.clone()));
        self.size += payload.encoded_len();
        self.view.put_payload(approval, payload)
    }

    /// Saves a record that the store need not be rebuilt with, so its event does not carry it.
    pub fn put_unjournaled(&mut self, record: Record, event: Event) -> Result<(), StoreError> {
        self.record(event);
        self.view.scopes.get_mut().write_record(&record);
        self.view.put(record)
    }

    /// Whether this replica's sidecar has, or has ever had, a policy under which anyone may approve.
    pub fn has_empowered(&mut self, empowers: bool) -> Result<bool, StoreError> {
        let before = self.view.draft.get(keys::HAS_EMPOWERED)?.is_some();
        if empowers && !before {
            self.view.draft.set(keys::HAS_EMPOWERED, Some(&[]));
        }
        Ok(empowers || before)
    }

    /// Offers again the conversations whose hosts have let their leases run out.
    pub fn end_leases(&mut self) -> Result<(), StoreError> {
        self.view.end_leases(self.now)
    }

    /// Saves records with the event that changed them.
    pub fn put(&mut self, records: impl IntoIterator<Item = Record>, mut event: Event) -> Result<(), StoreError> {
        for record in records {
            event.records.push(to_raw_value(&record.clone().redacted())?);
            self.view.scopes.get_mut().write_record(&record);
            self.view.put(record)?;
        }
        self.record(event);
        Ok(())
    }
}

impl Deref for Txn {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}
