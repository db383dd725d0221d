//! The live state, by what it means rather than by key.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    sync::Arc,
};

use sayso_core::{
    approval::{Approval, Claim, Code, Key},
    policy::{Freeze, Roles},
    time::Time,
};
use sled::IVec;

use super::{
    ClockSteps, StoreError,
    db::Db,
    draft::Draft,
    payloads::Remote,
    record::{Record, keys},
};
use crate::identity::{ConsoleToken, Grant, PublicKey};

pub(super) type Found<T> = Result<T, StoreError>;

/// The roles that each agent of a fleet has published, by its name.
pub type AgentRoles = BTreeMap<String, Arc<Roles>>;

pub struct View {
    pub(super) draft: Draft,
    /// The agent whose payloads the replica holds. `None` for all.
    pub(super) agent: Option<Arc<str>>,
    pub(super) remote: RefCell<Option<Remote>>,
    /// The records that were put, in order.
    pub(super) changed: Vec<Record>,
    /// The payloads that were put, each with its agent, by approval.
    pub(super) payloads: BTreeMap<String, (String, Vec<u8>)>,
    pub(super) freezes: Arc<Vec<Freeze>>,
    pub(super) agent_roles: Arc<AgentRoles>,
    /// The bytes of the payloads that have been read.
    pub(super) bytes_loaded: Cell<usize>,
}

impl View {
    pub(super) fn new(
        db: Arc<Db>,
        agent: Option<Arc<str>>,
        freezes: Arc<Vec<Freeze>>,
        agent_roles: Arc<AgentRoles>,
    ) -> Self {
        Self {
            draft: Draft::new(db),
            agent,
            remote: RefCell::default(),
            changed: Vec::new(),
            payloads: BTreeMap::new(),
            freezes,
            agent_roles,
            bytes_loaded: Cell::new(0),
        }
    }

    pub fn approval(&self, id: &str) -> Found<Option<Approval>> {
        self.approval_at(&keys::approval(id))
    }

    /// The latest approval with this key.
    pub fn latest(&self, key: &Key) -> Found<Option<Approval>> {
        self.follow(self.draft.get(&keys::latest(key))?)
    }

    /// Of the approvals with this key's arguments, the one that was last used or rejected.
    pub fn last_settled(&self, key: &Key) -> Found<Option<Approval>> {
        self.follow(self.draft.get(&keys::last_settled(key))?)
    }

    pub fn with_code(&self, conversation: &str, code: &Code) -> Found<Option<Approval>> {
        self.follow(self.draft.get(&keys::code(conversation, code))?)
    }

    /// How many approvals are pending for this key's agent and requester.
    pub fn pending_count(&self, key: &Key) -> Found<u64> {
        self.count(&keys::pending_count(key))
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

    /// The open approvals, by when they next change unasked.
    pub fn by_due_time(&self) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.indexed(keys::EXPIRY, "")
    }

    /// A conversation's approvals whose answers no host has acted on, oldest first.
    pub fn answered(&self, agent: &str, conversation: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.indexed(&keys::answered(&Claim::slot(agent, conversation)), "")
    }

    /// From when the agent counts as told of this approval's rejection, if it has been.
    pub fn rejection_told(&self, id: &str) -> Found<Option<Time>> {
        let Some(Record::RejectionTold { time, .. }) = self.record(&[keys::REJECTION_TOLD, id].concat())? else {
            return Ok(None);
        };
        Ok(Some(time))
    }

    pub fn claim(&self, slot: &str) -> Found<Option<Claim>> {
        let Some(Record::Claim(claim)) = self.record(&[keys::CLAIM, slot].concat())? else { return Ok(None) };
        Ok(Some(claim))
    }

    pub fn grant(&self, decision_id: &str) -> Found<Option<Grant>> {
        let Some(Record::Grant(grant)) = self.record(&[keys::GRANT, decision_id].concat())? else { return Ok(None) };
        Ok(Some(grant))
    }

    pub fn console_tokens(&self) -> Found<Vec<ConsoleToken>> {
        let records = self.records(keys::CONSOLE_TOKEN)?.into_iter();
        Ok(records
            .filter_map(|record| if let Record::ConsoleToken(pass) = record { Some(pass) } else { None })
            .collect())
    }

    pub fn console_token(&self, digest: &str) -> Found<Option<ConsoleToken>> {
        let Some(Record::ConsoleToken(pass)) = self.record(&[keys::CONSOLE_TOKEN, digest].concat())? else {
            return Ok(None);
        };
        Ok(Some(pass))
    }

    /// Oldest first. Some may no longer be in force.
    pub fn freezes(&self) -> &[Freeze] {
        &self.freezes
    }

    pub fn agent_roles(&self) -> &AgentRoles {
        &self.agent_roles
    }

    /// The time of the `n`th newest call that a limit's window has counted, from 1. Old calls are soon forgotten, so
    /// this is the window's oldest entry, or close to it.
    pub fn nth_newest_call(&self, window: &str, n: u64) -> Found<Option<Time>> {
        let Some(older) = self.count(&keys::window_count(window))?.checked_sub(n) else { return Ok(None) };
        let mut entries = self.draft.scan(&keys::window(window), "");
        entries.by_ref().take(older as usize).try_for_each(|entry| entry.map(drop))?;
        let Some((_, json)) = entries.next().transpose()? else { return Ok(None) };
        let Record::CountedCall(counted_call) = serde_json::from_slice(&json)? else { return Ok(None) };
        Ok(Some(counted_call.time))
    }

    /// When the policy was loaded whose roles are published as this agent's, if that is known.
    pub fn roles_load_time(&self, agent: &str) -> Found<Option<Time>> {
        let Some(Record::Agent { load_time, .. }) = self.record(&keys::agent(agent))? else { return Ok(None) };
        Ok(load_time)
    }

    pub fn clock_steps(&self) -> Found<ClockSteps> {
        let Some(Record::ClockSteps(steps)) = self.record(keys::CLOCK_STEPS)? else { return Ok(ClockSteps::default()) };
        Ok(steps)
    }

    pub fn public_key(&self, kid: &str) -> Found<Option<PublicKey>> {
        let Some(Record::PublicKey(key)) = self.record(&[keys::PUBLIC_KEY, kid].concat())? else { return Ok(None) };
        Ok(Some(key))
    }

    pub fn public_keys(&self) -> Found<Vec<PublicKey>> {
        let records = self.records(keys::PUBLIC_KEY)?.into_iter();
        Ok(records.filter_map(|record| if let Record::PublicKey(key) = record { Some(key) } else { None }).collect())
    }

    pub(super) fn records(&self, prefix: &str) -> Found<Vec<Record>> {
        self.draft.scan(prefix, "").map(|entry| Ok(serde_json::from_slice(&entry?.1)?)).collect()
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

    pub(super) fn record(&self, key: &str) -> Found<Option<Record>> {
        Ok(self.draft.get(key)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    pub(super) fn count(&self, key: &str) -> Found<u64> {
        Ok(self.draft.get(key)?.map(|count| serde_json::from_slice(&count)).transpose()?.unwrap_or(0))
    }

    /// The keys of the first records whose time in this index is up.
    pub(super) fn due(&self, index: &str, now: Time) -> Found<Vec<String>> {
        let horizon = format!("{index}{}", keys::time(now));
        let entries = self.draft.scan(index, "").take(256);
        let due = entries.take_while(|entry| !entry.as_ref().is_ok_and(|(index, _)| **index > *horizon.as_bytes()));
        due.map(|entry| Ok(String::from_utf8_lossy(&entry?.1).into_owned())).collect()
    }
}
