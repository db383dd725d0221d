//! The state, by what it means rather than by key. Each way to read it notes the scopes that the answer rests on.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;
use sayso_core::{
    approval::{Approval, ApprovalState, Claim, Code, Key},
    policy::{Freeze, Roles},
    time::Time,
};
use sled::IVec;

use super::{
    ClockSteps, StoreError,
    archive::{Archive, Pick},
    archived::{Guesses, newest_versions},
    draft::Draft,
    recent::Recent,
    record::{Record, keys},
    replica::Purpose,
    scopes::Scopes,
};
use crate::identity::{ConsoleToken, Grant, PublicKey};

pub(super) type Found<T> = Result<T, StoreError>;

/// The roles that each agent of a fleet has published, by its name.
pub type AgentRoles = BTreeMap<String, Arc<Roles>>;

pub struct View {
    pub(super) draft: Draft,
    /// The agent whose payloads the replica holds. `None` for all.
    pub(super) agent: Option<Arc<str>>,
    /// The records that were put, in order.
    pub(super) changed: Vec<Record>,
    /// The places there of the approvals whose state changed, each with its old state, unless it is new.
    pub(super) old_states: Vec<(usize, Option<ApprovalState>)>,
    /// The payloads that were put, each with its agent, by approval.
    pub(super) payloads: BTreeMap<String, (String, Vec<u8>)>,
    pub(super) freezes: Arc<Vec<Freeze>>,
    pub(super) agent_roles: Arc<AgentRoles>,
    pub(super) scopes: RefCell<Scopes>,
    /// The bytes of the payloads that have been read.
    pub(super) bytes_loaded: Cell<usize>,

    /// Whether records leave the replica once they are no longer live.
    pub(super) drops: bool,
    /// Those that have left it in this view, by key, and their payloads, by approval.
    pub(super) dropped: BTreeMap<String, Record>,
    pub(super) dropped_payloads: HashMap<String, Vec<u8>>,
    pub(super) recent: Arc<Mutex<Recent>>,
    pub(super) archive: Option<Arc<dyn Archive>>,
    /// The payloads that the archive gave last.
    pub(super) fetched: RefCell<HashMap<String, Vec<u8>>>,
    pub(super) guesses: Guesses,
    /// It is a transaction's, and each lookup in the archive is a round trip.
    pub(super) is_hurried: bool,
    pub(super) first_lookup: OnceCell<Instant>,
}

impl View {
    pub(super) fn new(draft: Draft, purpose: &Purpose, recent: Arc<Mutex<Recent>>) -> Self {
        Self {
            draft,
            agent: if let Purpose::Fleet(agent) = purpose { Some(agent.clone()) } else { None },
            changed: Vec::new(),
            old_states: Vec::new(),
            payloads: BTreeMap::new(),
            freezes: Arc::default(),
            agent_roles: Arc::default(),
            scopes: RefCell::default(),
            bytes_loaded: Cell::new(0),
            drops: false,
            dropped: BTreeMap::new(),
            dropped_payloads: HashMap::new(),
            recent,
            archive: None,
            fetched: RefCell::default(),
            guesses: Guesses::default(),
            is_hurried: false,
            first_lookup: OnceCell::new(),
        }
    }

    /// For an answer that rests on more than a few scopes: the replica is brought forward before it is given.
    pub fn require_current(&self) {
        self.scopes.borrow_mut().needs_current = true;
    }

    pub fn approval(&self, id: &str) -> Found<Option<Approval>> {
        let key = keys::approval(id);
        let found = self.record(&key)?.map_or_else(|| self.archived(&key), |record| Ok(Some(record)))?;
        Ok(self.by_id(found).and_then(Record::into_approval))
    }

    /// The latest approval with this key, unless that has been archived.
    pub fn latest(&self, key: &Key) -> Found<Option<Approval>> {
        self.read_conversation(&key.agent, &key.conversation);
        let Some(stored) = self.pointed_at(&keys::latest(key))? else { return Ok(None) };
        // A rejection stays in the replica when a later approval has left it.
        let archived = if stored.state == ApprovalState::Rejected { self.latest_archived(key)? } else { None };
        Ok(archived.is_none_or(|other| keys::order(&other) < keys::order(&stored)).then_some(stored))
    }

    /// Of the archived approvals with this key, the latest.
    pub fn latest_archived(&self, key: &Key) -> Found<Option<Approval>> {
        self.read_conversation(&key.agent, &key.conversation);
        Ok(self.listed(&keys::latest(key), Pick::Last)?.into_iter().max_by_key(keys::order))
    }

    /// The same, for a transaction that goes on to raise the call. There is seldom one, and its commit checks that.
    pub fn earlier_archived(&self, key: &Key) -> Found<Option<Approval>> {
        self.read_conversation(&key.agent, &key.conversation);
        self.last_if_any(&keys::latest(key))
    }

    /// The approval in which this key's arguments were last rejected, unless they have been approved and run since.
    pub fn last_rejected(&self, key: &Key) -> Found<Option<Approval>> {
        self.read_conversation(&key.agent, &key.conversation);
        let settled = keys::last_settled(key);
        let Some(rejected) = self.pointed_at(&settled)?.filter(|last| last.rejection().is_some()) else {
            return Ok(None);
        };
        Ok(self
            .listed(&settled, Pick::Last)?
            .iter()
            .all(|used| used.close_time < rejected.close_time)
            .then_some(rejected))
    }

    /// Two agents that raise calls in one conversation at the same moment could still pick the same code.
    pub fn is_code_taken(&self, key: &Key, code: &Code) -> Found<bool> {
        self.read_conversation(&key.agent, &key.conversation);
        let name = keys::code(&key.conversation, code);
        Ok(self.draft.get(&name)?.is_some() || self.last_if_any(&name)?.is_some())
    }

    /// Of any agent.
    pub fn with_code(&self, conversation: &str, code: &Code) -> Found<Option<Approval>> {
        self.require_current();
        let name = keys::code(conversation, code);
        match self.pointed_at(&name)? {
            None if !self.guesses.replica_is_behind => Ok(self.listed(&name, Pick::Last)?.pop()),
            stored => Ok(stored),
        }
    }

    /// Whether fewer than `most` approvals are pending for this key's agent and requester. While there is room for
    /// several, others may raise some meanwhile with no conflict.
    pub fn has_room_to_raise(&self, key: &Key, most: u64) -> Found<bool> {
        let name = keys::pending_count(key);
        let slack = most.checked_sub(self.count(&name)? + 1);
        match slack {
            Some(slack) => self.scopes.borrow_mut().read_within(&name, slack.try_into().unwrap_or(u32::MAX)),
            None => self.require_current(),
        }
        Ok(slack.is_some())
    }

    /// A conversation's approvals, of any agent, that are open or were pending at `since` or later. Oldest first.
    pub fn in_conversation(&self, conversation: &str, since: Time) -> Found<Vec<Approval>> {
        self.require_current();
        let name = keys::conversation(conversation);
        let mut found = self.indexed(&name, &keys::time(since)).collect::<Found<Vec<_>>>()?;
        if !self.guesses.replica_is_behind {
            let archived = self.listed(&name, Pick::From { time: since, count: i32::MAX as usize })?;
            found.extend(archived.into_iter().filter(|approval| approval.answer_time >= Some(since)));
        }
        Ok(newest_versions(found))
    }

    /// The open approvals after the one with this `place`, oldest first.
    pub fn open_approvals(&self, after: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.require_current();
        self.indexed(keys::OPEN, after)
    }

    pub fn open_count(&self) -> usize {
        self.draft.scan(keys::OPEN, "").map_while(Result::ok).count()
    }

    /// An approval's place in a list of them.
    pub fn place(approval: &Approval) -> String {
        keys::order(approval)
    }

    pub fn is_place(text: &str) -> bool {
        let is_hex = |part: &str, length| part.len() == length && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        text.split_once("ap_").is_some_and(|(time, id)| is_hex(time, 16) && is_hex(id, 32))
    }

    /// The open approvals, by when they next change unasked. Whoever changes one notes its scope by that.
    pub fn by_due_time(&self) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.indexed(keys::EXPIRY, "")
    }

    /// A conversation's approvals whose answers no host has acted on, oldest first.
    pub fn answered(&self, agent: &str, conversation: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.read_conversation(agent, conversation);
        self.indexed(&keys::answered(&Claim::slot(agent, conversation)), "")
    }

    /// From when the agent counts as told of this approval's rejection, if it has been.
    pub fn rejection_told(&self, id: &str) -> Found<Option<Time>> {
        let Some(Record::RejectionTold { time, .. }) = self.by_key(&[keys::REJECTION_TOLD, id].concat())? else {
            return Ok(None);
        };
        Ok(Some(time))
    }

    pub fn claim(&self, slot: &str) -> Found<Option<Claim>> {
        self.scopes.borrow_mut().read(slot);
        let Some(Record::Claim(claim)) = self.record(&[keys::CLAIM, slot].concat())? else { return Ok(None) };
        Ok(Some(claim))
    }

    pub fn grant(&self, decision_id: &str) -> Found<Option<Grant>> {
        let key = [keys::GRANT, decision_id].concat();
        let found = self.record(&key)?.map_or_else(|| self.archived(&key), |record| Ok(Some(record)))?;
        let Some(Record::Grant(grant)) = self.by_id(found) else { return Ok(None) };
        Ok(Some(grant))
    }

    pub fn console_tokens(&self) -> Found<Vec<ConsoleToken>> {
        self.require_current();
        let records = self.records(keys::CONSOLE_TOKEN)?.into_iter();
        Ok(records
            .filter_map(|record| if let Record::ConsoleToken(pass) = record { Some(pass) } else { None })
            .collect())
    }

    pub fn console_token(&self, digest: &str) -> Found<Option<ConsoleToken>> {
        let Some(Record::ConsoleToken(pass)) = self.by_key(&[keys::CONSOLE_TOKEN, digest].concat())? else {
            return Ok(None);
        };
        Ok(Some(pass))
    }

    /// Oldest first. Some may no longer be in force.
    pub fn freezes(&self) -> &[Freeze] {
        &self.freezes
    }

    /// This notes the scope of the sidecar's own agent. Another's is noted with any of its records.
    pub fn agent_roles(&self) -> &AgentRoles {
        self.agent.iter().for_each(|agent| self.scopes.borrow_mut().read(&keys::agent(agent)));
        &self.agent_roles
    }

    /// When the policy was loaded whose roles are published as this agent's, if that is known.
    pub fn roles_load_time(&self, agent: &str) -> Found<Option<Time>> {
        let Some(Record::Agent { load_time, .. }) = self.by_key(&keys::agent(agent))? else { return Ok(None) };
        Ok(load_time)
    }

    pub fn clock_steps(&self) -> Found<ClockSteps> {
        let Some(Record::ClockSteps(steps)) = self.record(keys::CLOCK_STEPS)? else { return Ok(ClockSteps::default()) };
        Ok(steps)
    }

    pub fn public_key(&self, kid: &str) -> Found<Option<PublicKey>> {
        let name = [keys::PUBLIC_KEY, kid].concat();
        // A key never changes, so only its absence can go out of date.
        let Some(Record::PublicKey(key)) = self.record(&name)? else {
            self.scopes.borrow_mut().read(&name);
            return Ok(None);
        };
        Ok(Some(key))
    }

    pub fn public_keys(&self) -> Found<Vec<PublicKey>> {
        let records = self.records(keys::PUBLIC_KEY)?.into_iter();
        Ok(records.filter_map(|record| if let Record::PublicKey(key) = record { Some(key) } else { None }).collect())
    }

    pub(super) fn records(&self, prefix: &str) -> Found<Vec<Record>> {
        self.scan(prefix, "", Some).collect()
    }

    pub(super) fn scan<T>(
        &self,
        prefix: &str,
        after: &str,
        of_kind: fn(Record) -> Option<T>,
    ) -> impl Iterator<Item = Found<T>> + use<'_, T> {
        let records = self.draft.scan(prefix, after).map(|entry| Ok(serde_json::from_slice(&entry?.1)?));
        records.filter_map(move |record| record.map(of_kind).transpose())
    }

    pub(super) fn indexed(&self, prefix: &str, after: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        self.draft.scan(prefix, after).filter_map(|entry| entry.and_then(|(_, key)| self.follow(Some(key))).transpose())
    }

    /// The approval in the replica that an entry of an index points at.
    pub(super) fn pointed_at(&self, index: &str) -> Found<Option<Approval>> {
        self.follow(self.draft.get(index)?)
    }

    fn follow(&self, pointer: Option<IVec>) -> Found<Option<Approval>> {
        let record = pointer.map_or(Ok(None), |key| self.record(&String::from_utf8_lossy(&key)))?;
        Ok(record.and_then(Record::into_approval))
    }

    pub(super) fn read_conversation(&self, agent: &str, conversation: &str) {
        self.scopes.borrow_mut().read(&Claim::slot(agent, conversation));
    }

    /// Notes the scope of what an id led to. Where it led to nothing, its scope is unknown.
    pub(super) fn by_id(&self, found: Option<Record>) -> Option<Record> {
        match &found {
            Some(record) => self.scopes.borrow_mut().read_record(record),
            None => self.require_current(),
        }
        found
    }

    /// A record that is a scope by itself.
    fn by_key(&self, key: &str) -> Found<Option<Record>> {
        self.scopes.borrow_mut().read(key);
        self.record(key)
    }

    /// A record in the replica. This notes no scope.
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
