//! A fleet's authority in memory, for the simulation. Each attempt to commit stops until the test says what becomes of it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use sayso_core::{approval::Approval, time::Time};
use tokio::sync::mpsc::UnboundedSender;

pub use super::scopes::{FLEET, Scope};
use super::{
    Authority, Clock, Record, Replica, StoreError, Txn,
    archive::{Archive, Pick, number_of},
    authority::{Attempt, AuthorityInfo, Commit},
    view::Found,
};
use crate::audit::Event;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Arrives,
    RequestIsLost,
    AnswerIsLost,
}

/// An attempt that waits to hear its fate.
pub type Paused = mpsc::Sender<Fate>;

struct Entry {
    agent: String,
    written: Vec<Scope>,
    records: Vec<Record>,
    payloads: Vec<(String, Vec<u8>)>,
}

#[derive(Default)]
pub struct Database {
    log: Vec<Entry>,
    records: HashMap<String, Record>,
    payloads: HashMap<String, Vec<u8>>,
    lists: HashMap<i64, HashMap<String, Time>>,
    /// In the order of their commits. The test takes them.
    pub events: Vec<Event>,
    /// These two remove a check, to show that the simulation notices.
    pub unchecked: HashSet<Scope>,
    pub takes_lists_as_empty: bool,
}

pub struct Member {
    database: Arc<Mutex<Database>>,
    agent: String,
    clock: Clock,
    paused: UnboundedSender<Paused>,
    /// How much of the log its replica has, and which later entries it has because they are its own.
    followed: usize,
    own: HashSet<usize>,
}

pub fn scope_named(name: &str) -> Scope {
    number_of(name)
}

pub fn pending_scope(approval: &Approval) -> Scope {
    number_of(&super::record::keys::pending_count(&approval.key))
}

impl Member {
    pub fn new(database: Arc<Mutex<Database>>, agent: &str, clock: Clock, paused: UnboundedSender<Paused>) -> Self {
        Self { database, agent: agent.into(), clock, paused, followed: 0, own: HashSet::new() }
    }

    fn unseen<'a>(&self, database: &'a Database) -> impl Iterator<Item = &'a Entry> {
        (self.followed..database.log.len()).filter(|at| !self.own.contains(at)).map(|at| &database.log[at])
    }

    fn still_holds(&self, txn: &Txn) -> bool {
        let database = self.database.lock();
        let missed =
            |scope| self.unseen(&database).flat_map(|entry| &entry.written).filter(|one| *one == scope).count();
        let scopes = txn.view.scopes.borrow();
        scopes.read.iter().all(|(scope, slack)| database.unchecked.contains(scope) || missed(scope) <= *slack as usize)
    }

    /// Returns the new entry's place in the log.
    fn append(&self, txn: &Txn) -> usize {
        let mut database = self.database.lock();
        for record in &txn.changed {
            database.records.insert(record.key(), record.clone());
            for (list, time) in record.lists() {
                database.lists.entry(number_of(&list)).or_default().insert(record.key(), time);
            }
        }
        let payloads: Vec<_> = txn.payloads.iter().map(|(id, (_, encoded))| (id.clone(), encoded.clone())).collect();
        database.payloads.extend(payloads.clone());
        database.events.extend(txn.events.clone());
        let written = txn.view.scopes.borrow().written.clone();
        let agent = txn.payloads.values().next().map_or(&self.agent, |(agent, _)| agent).clone();
        database.log.push(Entry { agent, written, records: txn.changed.clone(), payloads });
        database.log.len() - 1
    }
}

impl Authority for Member {
    fn info(&self) -> AuthorityInfo {
        AuthorityInfo {
            patience: Duration::from_secs(600),
            is_shared: true,
            has_been_current: true,
            clock: self.clock.clone(),
            archive: Some(self.database.clone()),
        }
    }

    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError> {
        let database = self.database.lock();
        let mut view = replica.view()?;
        for entry in self.unseen(&database) {
            let is_own = entry.agent == self.agent;
            for (id, encoded) in entry.payloads.iter().filter(|_| is_own) {
                view.store_payload(id, encoded)?;
            }
            for record in entry.records.iter().filter(|record| is_own || !record.is_private()) {
                view.put(record.clone())?;
            }
        }
        self.followed = database.log.len();
        self.own.clear();
        replica.apply(view, None)
    }

    fn commit(&mut self, txn: &Txn, replica: &Replica, attempt: Attempt<'_>) -> Result<Commit, StoreError> {
        let lost = || Err(StoreError::Failed("the connection was cut".into()));
        let (paused, fate) = mpsc::channel();
        let fate = if attempt.has_jobs && self.paused.send(paused).is_ok() { fate.recv() } else { Ok(Fate::Arrives) };
        if !matches!(fate, Ok(Fate::Arrives | Fate::AnswerIsLost)) {
            return lost();
        }
        let is_first = attempt.number == 0;
        if !(txn.changes_state() || txn.events.iter().any(Event::is_retained) || is_first && attempt.has_jobs) {
            return Ok(Commit::Done(None));
        }
        if (is_first && txn.view.scopes.borrow().needs_current) || !self.still_holds(txn) {
            return self.catch_up(replica).map(|()| Commit::Stale);
        }
        let is_listed = |list| {
            let database = self.database.lock();
            !database.takes_lists_as_empty && database.lists.contains_key(list)
        };
        if txn.view.scopes.borrow().taken_as_empty.iter().any(is_listed) {
            return self.catch_up(replica).map(|()| Commit::NotNew);
        }
        let place = self.append(txn);
        if fate == Ok(Fate::AnswerIsLost) {
            return lost();
        }
        self.own.insert(place);
        Ok(Commit::Done(None))
    }

    fn tend(&mut self, _: &Replica) -> Result<(), StoreError> {
        Ok(())
    }
}

impl Archive for Mutex<Database> {
    fn record(&self, key: &str) -> Found<Option<Record>> {
        Ok(self.lock().records.get(key).filter(|record| !record.is_live()).cloned())
    }

    fn approvals(&self, list: &str, pick: Pick) -> Found<Vec<Approval>> {
        let database = self.lock();
        let entries = database.lists.get(&number_of(list)).cloned().unwrap_or_default();
        let from = match pick {
            Pick::Last => entries.values().max().copied().unwrap_or_default(),
            Pick::From { time, .. } => time,
        };
        let keys = entries.iter().filter(|(_, time)| **time >= from).map(|(key, _)| key);
        Ok(keys.filter_map(|key| database.records[key].clone().into_approval()).collect())
    }

    fn payloads(&self, ids: Vec<String>) -> Found<HashMap<String, Vec<u8>>> {
        let database = self.lock();
        Ok(ids.into_iter().map(|id| (id.clone(), database.payloads.get(&id).cloned().unwrap_or_default())).collect())
    }
}
