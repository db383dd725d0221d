//! Approvals' payloads. The replica holds those of its own agent's live approvals, and the archive has the rest.

use prost::Message;
use sayso_core::approval::{Approval, ApprovalState};

use super::{Payload, View, record::keys, view::Found};

/// sled keeps sixteen neighbouring values in a page, and handles a failed write badly once a page passes 128 KiB.
const CHUNK: usize = 4 * 1024;

impl View {
    /// Whether it is of an agent whose payloads the replica holds.
    pub fn is_own(&self, approval: &Approval) -> bool {
        self.agent.as_ref().is_none_or(|agent| **agent == approval.key.agent)
    }

    /// The arguments and the rest. Where they are gone, an empty payload that says so.
    pub fn payload(&self, approval: &Approval) -> Found<Payload> {
        let encoded = match self.payload_at_hand(approval)? {
            Some(encoded) => encoded,
            None => {
                self.fetch(vec![approval.id.clone()])?;
                self.fetched.borrow().get(&approval.id).cloned().unwrap_or_default()
            }
        };
        self.bytes_loaded.update(|bytes| bytes + encoded.len());
        let payload = Payload::decode(encoded.as_slice()).ok().filter(|payload| !payload.args_json.is_empty());
        Ok(payload.unwrap_or(Payload { abridged: true, ..Payload::default() }))
    }

    /// Reads from the archive in one round trip, where `payload` would take one for each.
    pub fn prefetch<'a>(&self, approvals: impl IntoIterator<Item = &'a Approval>) -> Found<()> {
        let is_stored = |approval: &&Approval| self.is_own(approval) && approval.is_open();
        let mut ids = Vec::new();
        for approval in approvals.into_iter().filter(|approval| !is_stored(approval)) {
            ids.extend(self.payload_at_hand(approval)?.is_none().then(|| approval.id.clone()));
        }
        if ids.is_empty() { Ok(()) } else { self.fetch(ids) }
    }

    pub(super) fn bytes_loaded(&self) -> usize {
        self.bytes_loaded.get()
    }

    fn payload_at_hand(&self, approval: &Approval) -> Found<Option<Vec<u8>>> {
        let id = &approval.id;
        if let Some(written) = self.payloads.get(id).map(|(_, encoded)| encoded).or(self.dropped_payloads.get(id)) {
            return Ok(Some(written.clone()));
        }
        if self.is_own(approval) {
            let stored = self.stored_payload(id)?;
            // A reader's copy of an approval may be from before it closed. A transaction's is not, and a payload that
            // its replica has lost must stay lost, since the archive's may lack what the call needs to run.
            if !stored.is_empty() || (approval.is_open() && self.draft.get(&keys::approval(id))?.is_some()) {
                return Ok(Some(stored));
            }
        }
        Ok(self.recent.lock().get(&keys::payload(id)).or_else(|| self.fetched.borrow().get(id).cloned()))
    }

    fn fetch(&self, ids: Vec<String>) -> Found<()> {
        if let Some(archive) = self.archive()? {
            self.fetched.replace(archive.payloads(ids)?);
        }
        Ok(())
    }

    pub(super) fn stored_payload(&self, id: &str) -> Found<Vec<u8>> {
        let chunks = self.draft.scan(&keys::payload(id), "").map(|chunk| Ok(chunk?.1));
        Ok(chunks.collect::<Found<Vec<_>>>()?.concat())
    }

    /// Replaces a payload, here and at the authority.
    pub(super) fn put_payload(&mut self, approval: &Approval, payload: &Payload) -> Found<()> {
        let encoded = payload.encode_to_vec();
        if self.is_own(approval) {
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

    /// Takes a payload out of the replica, with an approval that is no longer live.
    pub(super) fn drop_payload(&mut self, approval: &Approval) -> Found<()> {
        let stored = if self.is_own(approval) { self.stored_payload(&approval.id)? } else { Vec::new() };
        if !stored.is_empty() {
            self.store_payload(&approval.id, &[])?;
            self.dropped_payloads.insert(approval.id.clone(), stored);
        }
        Ok(())
    }

    /// An approval that has just closed needs no secrets. A host may still resume after a rejection or an expiry,
    /// to tell the model, so those keep their `resume_state`.
    pub(super) fn trim_payload(&mut self, approval: &Approval) -> Found<()> {
        let is_over = matches!(approval.state, ApprovalState::Used | ApprovalState::Cancelled);
        // A replica that only follows another agent's change has nothing to trim.
        let is_within_reach = self.is_own(approval) || self.archive.is_some();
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
