//! Approvals' payloads. The replica holds its own agent's, and reads other agents' from the database when needed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use prost::Message;
use sayso_core::approval::{Approval, ApprovalState};

use super::{StoreError, View, record::keys, view::Found};
use crate::store::Payload;

/// sled keeps sixteen neighbouring values in a page, and handles a failed write badly once a page passes 128 KiB.
const CHUNK: usize = 4 * 1024;
/// No fetch begins later than this after the first, since a freeze may be waiting for the transaction to end.
const FETCH_WITHIN: Duration = Duration::from_millis(400);

pub trait RemotePayloads: Send + Sync {
    /// The encoded payloads of the first of these approvals, up to a few MiB. One that is gone is empty.
    fn fetch(&self, ids: Vec<String>) -> Found<HashMap<String, Vec<u8>>>;
}

/// A view's way to other agents' payloads, which stay in memory.
pub struct Remote {
    source: Arc<dyn RemotePayloads>,
    first_fetch: Option<Instant>,
    fetched: HashMap<String, Vec<u8>>,
}

impl Remote {
    fn fetch(&mut self, ids: Vec<String>) -> Found<()> {
        if self.first_fetch.get_or_insert_with(Instant::now).elapsed() > FETCH_WITHIN {
            let fix = "take fewer at once, or use that agent's own sidecar";
            return Err(StoreError::Failed(format!("another agent's calls took too long to read; {fix}")));
        }
        self.fetched = self.source.fetch(ids)?;
        Ok(())
    }
}

impl View {
    pub(super) fn with_remote(self, source: Option<Arc<dyn RemotePayloads>>) -> Self {
        self.remote.replace(source.map(|source| Remote { source, first_fetch: None, fetched: HashMap::new() }));
        self
    }

    pub fn holds_payload_of(&self, approval: &Approval) -> bool {
        self.agent.as_ref().is_none_or(|agent| **agent == approval.key.agent)
    }

    /// The arguments and the rest. Where they are gone, an empty payload that says so.
    pub fn payload(&self, approval: &Approval) -> Found<Payload> {
        let encoded = match self.payloads.get(&approval.id) {
            Some((_, written)) => written.clone(),
            None if self.holds_payload_of(approval) => self.stored_payload(&approval.id)?,
            None => self.remote_payload(&approval.id)?,
        };
        self.bytes_loaded.update(|bytes| bytes + encoded.len());
        let payload = Payload::decode(encoded.as_slice()).ok().filter(|payload| !payload.args_json.is_empty());
        Ok(payload.unwrap_or(Payload { abridged: true, ..Payload::default() }))
    }

    /// Reads other agents' payloads among these in one round trip, where `payload` would take one for each.
    pub fn prefetch<'a>(&self, approvals: impl IntoIterator<Item = &'a Approval>) -> Found<()> {
        let Some(remote) = &mut *self.remote.borrow_mut() else { return Ok(()) };
        let others = approvals.into_iter().filter(|approval| !self.holds_payload_of(approval));
        let ids: Vec<_> = others.map(|approval| approval.id.clone()).collect();
        if ids.iter().all(|id| remote.fetched.contains_key(id)) { Ok(()) } else { remote.fetch(ids) }
    }

    pub(super) fn bytes_loaded(&self) -> usize {
        self.bytes_loaded.get()
    }

    fn remote_payload(&self, id: &str) -> Found<Vec<u8>> {
        let Some(remote) = &mut *self.remote.borrow_mut() else {
            return Err(StoreError::Failed("another agent's call cannot be read while the database is away".into()));
        };
        if !remote.fetched.contains_key(id) {
            remote.fetch(vec![id.to_owned()])?;
        }
        Ok(remote.fetched.get(id).cloned().unwrap_or_default())
    }

    pub(super) fn stored_payload(&self, id: &str) -> Found<Vec<u8>> {
        let chunks = self.draft.scan(&keys::payload(id), "").map(|chunk| Ok(chunk?.1));
        Ok(chunks.collect::<Found<Vec<_>>>()?.concat())
    }

    /// Replaces a payload, here and at the authority.
    pub(super) fn put_payload(&mut self, approval: &Approval, payload: &Payload) -> Found<()> {
        let encoded = payload.encode_to_vec();
        if self.holds_payload_of(approval) {
            self.store_payload(&approval.id, &encoded)?;
        }
        self.payloads.insert(approval.id.clone(), (approval.key.agent.clone(), encoded));
        Ok(())
    }

    /// Replaces a payload in the replica. No bytes remove it.
    pub(super) fn store_payload(&mut self, id: &str, encoded: &[u8]) -> Found<()> {
        let prefix = keys::payload(id);
        for (old, _) in self.draft.scan(&prefix, "").collect::<Found<Vec<_>>>()? {
            self.draft.set(old, None);
        }
        for (index, chunk) in encoded.chunks(CHUNK).enumerate() {
            self.draft.set(format!("{prefix}{index:04}"), Some(chunk));
        }
        Ok(())
    }

    /// A closed approval needs no secrets. A host may still resume after a rejection or an expiry,
    /// to tell the model, so those keep their `resume_state`.
    pub(super) fn trim_payload(&mut self, approval: &Approval) -> Found<()> {
        let is_over = matches!(approval.state, ApprovalState::Used | ApprovalState::Cancelled);
        // A replica that only follows another agent's change has nothing to trim.
        let is_within_reach = self.holds_payload_of(approval) || self.remote.borrow().is_some();
        if !is_within_reach || !(approval.holds_secret || is_over) {
            return Ok(());
        }
        let mut payload = self.payload(approval)?;
        if approval.holds_secret {
            payload = payload.without_secrets();
        } else if payload.resume_state.is_empty() {
            return Ok(());
        }
        if is_over {
            payload.resume_state.clear();
        }
        self.put_payload(approval, &payload)
    }
}
