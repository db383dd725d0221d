//! A transaction: it reads the state, its own changes included, and says what happened.

use std::ops::Deref;

use prost::Message;
use serde_json::value::to_raw_value;

use super::{StoreError, View, record::Record};
use crate::{
    approval::{Approval, Payload},
    audit::Event,
    clock::Time,
};

pub struct Txn {
    /// The authority's time.
    pub now: Time,
    pub(super) view: View,
    /// Each carries the records that it changed, redacted.
    pub(super) events: Vec<Event>,
    /// It holds a new payload, which no event carries.
    pub(super) has_payload: bool,
    /// Roughly the bytes to commit.
    pub(super) size: usize,
}

impl Txn {
    pub(super) fn new(view: View, now: Time) -> Self {
        Self { now, view, events: Vec::new(), has_payload: false, size: 0 }
    }

    pub(super) fn changes_state(&self) -> bool {
        self.has_payload || !self.view.changed.is_empty()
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

    pub fn save_payload(&mut self, id: &str, payload: &Payload) -> Result<(), StoreError> {
        (self.has_payload, self.size) = (true, self.size + payload.encoded_len());
        self.view.put_payload(id, &payload.encode_to_vec())
    }

    /// Saves records with the event that changed them.
    pub fn put(&mut self, records: impl IntoIterator<Item = Record>, mut event: Event) -> Result<(), StoreError> {
        for record in records {
            event.records.push(to_raw_value(&record.clone().redacted())?);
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
