//! The live state, by what it means rather than by key.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use prost::Message;
use sled::IVec;

use super::{
    StoreError,
    draft::Draft,
    record::{Record, keys},
};
use crate::{
    approval::{Approval, Claim, Code, Key, Payload},
    clock::Time,
    identity::{Grant, Pass, PublicKey},
    policy::Freeze,
    proto::ApprovalState,
};

/// sled reads and rewrites sixteen neighbouring values at a time, so none may be large.
const CHUNK: usize = 16 * 1024;

type Found<T> = Result<T, StoreError>;

pub struct View {
    pub(super) draft: Draft,
    /// The records that were put, in order.
    pub(super) changed: Vec<Record>,
    /// The payloads that were put, by approval.
    pub(super) payloads: BTreeMap<String, Vec<u8>>,
    /// The stored ones, which every check needs and so are kept in memory too.
    pub(super) freezes: Arc<Vec<Freeze>>,
    /// The bytes of the payloads that have been read.
    pub(super) loaded: Cell<usize>,
}

impl View {
    pub fn approval(&self, id: &str) -> Found<Option<Approval>> {
        self.approval_at(&keys::approval(id))
    }

    /// The arguments and the rest. Where they are gone, an empty payload that says so.
    pub fn payload(&self, id: &str) -> Found<Payload> {
        let chunks = self.draft.scan(&keys::payload(id), "").map(|chunk| Ok(chunk?.1)).collect::<Found<Vec<_>>>()?;
        self.loaded.update(|bytes| bytes + chunks.iter().map(|chunk| chunk.len()).sum::<usize>());
        let payload = Payload::decode(chunks.concat().as_slice()).ok().filter(|payload| !payload.args_json.is_empty());
        Ok(payload.unwrap_or(Payload { abridged: true, ..Payload::default() }))
    }

    /// The latest approval with this key.
    pub fn latest(&self, key: &Key) -> Found<Option<Approval>> {
        self.follow(self.draft.get(&keys::latest(key))?)
    }

    pub fn with_code(&self, conversation: &str, code: &Code) -> Found<Option<Approval>> {
        self.follow(self.draft.get(&keys::code(conversation, code))?)
    }

    /// How many approvals are pending for this key's agent and requester.
    pub fn pending_count(&self, key: &Key) -> Found<u64> {
        Ok(self
            .draft
            .get(&keys::pending_count(key))?
            .map(|count| serde_json::from_slice(&count))
            .transpose()?
            .unwrap_or(0))
    }

    /// A conversation's approvals that are open, or were pending at `since` or later. Oldest first.
    pub fn in_conversation(&self, conversation: &str, since: Time) -> Found<Vec<Approval>> {
        let mut found =
            self.indexed(&keys::conversation(conversation), &keys::time(since)).collect::<Found<Vec<_>>>()?;
        found.sort_by_cached_key(keys::order);
        Ok(found)
    }

    /// The approvals after the one with this `place`, oldest first.
    pub fn approvals(&self, open_only: bool, after: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.indexed(if open_only { keys::OPEN } else { keys::ALL }, after)
    }

    pub fn open_count(&self) -> usize {
        self.draft.scan(keys::OPEN, "").map_while(Result::ok).count()
    }

    /// An approval's place in `approvals`.
    pub fn place(approval: &Approval) -> String {
        keys::order(approval)
    }

    pub fn is_place(text: &str) -> bool {
        let is_hex = |part: &str, length| part.len() == length && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        text.split_once("ap_").is_some_and(|(time, id)| is_hex(time, 16) && is_hex(id, 32))
    }

    /// The open approvals, soonest to expire first.
    pub fn by_expiry(&self) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.indexed(keys::EXPIRY, "")
    }

    /// The agent's approvals whose answers no host has acted on, oldest first.
    pub fn answered(&self, agent: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.indexed(&keys::answered(agent), "")
    }

    pub fn claim(&self, slot: &str) -> Found<Option<Claim>> {
        let Some(Record::Claim(claim)) = self.record(&[keys::CLAIM, slot].concat())? else { return Ok(None) };
        Ok(Some(claim))
    }

    pub fn grant(&self, decision_id: &str) -> Found<Option<Grant>> {
        let Some(Record::Grant(grant)) = self.record(&[keys::GRANT, decision_id].concat())? else { return Ok(None) };
        Ok(Some(grant))
    }

    pub fn passes(&self) -> Found<Vec<Pass>> {
        let records = self.records(keys::PASS, "")?.into_iter();
        Ok(records.filter_map(|record| if let Record::Pass(pass) = record { Some(pass) } else { None }).collect())
    }

    pub fn pass(&self, digest: &str) -> Found<Option<Pass>> {
        let Some(Record::Pass(pass)) = self.record(&[keys::PASS, digest].concat())? else { return Ok(None) };
        Ok(Some(pass))
    }

    /// Oldest first. Some may no longer be in force.
    pub fn freezes(&self) -> &[Freeze] {
        &self.freezes
    }

    /// The times of the calls that a limit's window has counted after `since`, oldest first.
    pub fn tallies(&self, window: &str, since: Time) -> Found<Vec<Time>> {
        let records = self.records(&keys::window(window), &keys::time(since))?.into_iter();
        let times =
            records.filter_map(|record| if let Record::Tally(tally) = record { Some(tally.time) } else { None });
        Ok(times.filter(|time| *time > since).collect())
    }

    pub fn public_key(&self, kid: &str) -> Found<Option<PublicKey>> {
        let Some(Record::PublicKey(key)) = self.record(&[keys::PUBLIC_KEY, kid].concat())? else { return Ok(None) };
        Ok(Some(key))
    }

    pub fn public_keys(&self) -> Found<Vec<PublicKey>> {
        let records = self.records(keys::PUBLIC_KEY, "")?.into_iter();
        Ok(records.filter_map(|record| if let Record::PublicKey(key) = record { Some(key) } else { None }).collect())
    }

    pub(super) fn records(&self, prefix: &str, after: &str) -> Found<Vec<Record>> {
        self.draft.scan(prefix, after).map(|entry| Ok(serde_json::from_slice(&entry?.1)?)).collect()
    }

    fn indexed(&self, prefix: &str, after: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.draft.scan(prefix, after).filter_map(|entry| entry.and_then(|(_, key)| self.follow(Some(key))).transpose())
    }

    fn follow(&self, pointer: Option<IVec>) -> Found<Option<Approval>> {
        pointer.map_or(Ok(None), |key| self.approval_at(&String::from_utf8_lossy(&key)))
    }

    fn approval_at(&self, key: &str) -> Found<Option<Approval>> {
        let Some(Record::Approval(approval)) = self.record(key)? else { return Ok(None) };
        Ok(Some(approval))
    }

    fn record(&self, key: &str) -> Found<Option<Record>> {
        Ok(self.draft.get(key)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    pub(super) fn put(&mut self, record: Record) -> Found<()> {
        let key = record.key();
        if let Some(old) = self.record(&key)? {
            self.index(&old, false)?;
        }
        self.draft.set(&key, Some(&serde_json::to_vec(&record)?));
        self.index(&record, true)?;
        if let Record::Approval(approval) = &record
            && !approval.is_open()
        {
            self.trim_payload(approval)?;
        }
        self.changed.push(record);
        Ok(())
    }

    /// A closed approval needs no secrets. A host may still resume after a rejection or an expiry,
    /// to tell the model, so those keep their `resume_state`.
    fn trim_payload(&mut self, approval: &Approval) -> Found<()> {
        let mut payload = self.payload(&approval.id)?;
        let is_over = matches!(approval.state, ApprovalState::Used | ApprovalState::Cancelled);
        if approval.holds_secret {
            payload = payload.without_secrets();
        } else if !is_over || payload.resume_state.is_empty() {
            return Ok(());
        }
        if is_over {
            payload.resume_state.clear();
        }
        self.put_payload(&approval.id, &payload.encode_to_vec())
    }

    /// Adds or removes all that points to a record, or counts it.
    fn index(&mut self, record: &Record, present: bool) -> Found<()> {
        let key = record.key();
        let pointer = present.then_some(key.as_bytes());
        record.indexes().into_iter().for_each(|index| self.draft.set(index, pointer));

        if let Record::Freeze(freeze) = record {
            let freezes = Arc::make_mut(&mut self.freezes);
            freezes.retain(|other| other.id != freeze.id);
            freezes.extend(present.then(|| freeze.clone()));
            freezes.sort_by(|a, b| a.id.cmp(&b.id));
        }
        let Record::Approval(approval) = record else { return Ok(()) };
        if self.latest(&approval.key)?.is_none_or(|latest| keys::order(&latest) <= keys::order(approval)) {
            self.draft.set(keys::latest(&approval.key), pointer);
        }
        if approval.state == ApprovalState::Pending {
            let count = self.pending_count(&approval.key)?.saturating_add_signed(if present { 1 } else { -1 });
            self.draft.set(keys::pending_count(&approval.key), (count > 0).then_some(count.to_string().as_bytes()));
        }
        Ok(())
    }

    /// Replaces an approval's encoded payload. No bytes remove it.
    pub(super) fn put_payload(&mut self, id: &str, encoded: &[u8]) -> Found<()> {
        self.payloads.insert(id.to_owned(), encoded.to_vec());
        let prefix = keys::payload(id);
        for (old, _) in self.draft.scan(&prefix, "").collect::<Found<Vec<_>>>()? {
            self.draft.set(old, None);
        }
        for (index, chunk) in encoded.chunks(CHUNK).enumerate() {
            self.draft.set(format!("{prefix}{index:04}"), Some(chunk));
        }
        Ok(())
    }

    /// Drops some of the records whose time is up.
    pub(super) fn forget(&mut self, now: Time) -> Found<()> {
        let horizon = format!("{}{}", keys::FORGET, keys::time(now));
        let entries = self.draft.scan(keys::FORGET, "").take(256);
        let due = entries.take_while(|entry| !entry.as_ref().is_ok_and(|(index, _)| **index > *horizon.as_bytes()));
        for (_, key) in due.collect::<Found<Vec<_>>>()? {
            self.remove(&String::from_utf8_lossy(&key))?;
        }
        Ok(())
    }

    /// Drops the records that are not `live`. Watchers hear that the open approvals among them have expired.
    pub(super) fn keep_only(&mut self, live: &HashSet<String>, now: Time) -> Found<()> {
        for prefix in keys::RECORDS {
            let keys = self.draft.scan(prefix, "").map(|entry| Ok(String::from_utf8_lossy(&entry?.0).into_owned()));
            for key in
                keys.filter(|key| !key.as_ref().is_ok_and(|key| live.contains(key))).collect::<Found<Vec<_>>>()?
            {
                if let Some(mut approval) = self.approval_at(&key)? {
                    approval.lapse(now);
                    self.changed.extend(approval.expire(now).then_some(Record::Approval(approval)));
                }
                self.remove(&key)?;
            }
        }
        // One that went may have been the latest of its key, in the place of one that is still open.
        for approval in self.approvals(true, "").collect::<Found<Vec<_>>>()?.into_iter().map(Record::Approval) {
            self.index(&approval, false)?;
            self.index(&approval, true)?;
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, key: &str) -> Found<()> {
        let Some(record) = self.record(key)? else { return Ok(()) };
        self.index(&record, false)?;
        self.draft.set(key, None);
        let Record::Approval(approval) = &record else { return Ok(()) };
        self.put_payload(&approval.id, &[])
    }
}
