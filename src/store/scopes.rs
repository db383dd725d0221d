//! What a transaction read and wrote, by which a shared authority tells whether it conflicts with another.
//!
//! A scope is a part of the state that changes together: one agent's conversation, a limit's window, a mark, an agent's
//! roles, or the freezes. Transactions that have none in common commit side by side.

use std::collections::BTreeMap;

use sayso_core::approval::Claim;

use super::{
    archive::number_of,
    record::{Record, keys},
};

pub type Scope = i64;

/// The freezes and the clock's steps, which every transaction reads.
pub const FLEET: Scope = 0;

pub struct Scopes {
    /// Each with its slack: how many writes to it by others the transaction can have missed and still be right.
    pub read: BTreeMap<Scope, u32>,
    /// A scope that counts something is here once for each that was added.
    pub written: Vec<Scope>,
    /// It looked through many scopes, or for an id that the replica has not heard of. It is right only if the replica
    /// was current at some moment after the transaction was asked for.
    pub needs_current: bool,
    /// The archive's lists that it took to be empty, without looking.
    pub taken_as_empty: Vec<i64>,
}

impl Default for Scopes {
    fn default() -> Self {
        Self { read: [(FLEET, 0)].into(), written: Vec::new(), needs_current: false, taken_as_empty: Vec::new() }
    }
}

impl Scopes {
    pub fn read(&mut self, name: &str) {
        self.read_within(name, 0);
    }

    pub fn read_within(&mut self, name: &str, slack: u32) {
        let least = self.read.entry(number_of(name)).or_insert(slack);
        *least = slack.min(*least);
    }

    /// Whoever acts on an agent's record also goes by that agent's roles.
    pub fn read_record(&mut self, record: &Record) {
        self.read.insert(scope_of(record), 0);
        if let Some((agent, _)) = conversation_of(record) {
            self.read(&keys::agent(agent));
        }
    }

    /// A write is a read too. So a record has one writer at a time, who has seen all that came before.
    pub fn write_record(&mut self, record: &Record) {
        self.read_record(record);
        let scope = scope_of(record);
        if !self.written.contains(&scope) {
            self.written.push(scope);
        }
    }

    /// Adds one to a count, which needs no knowledge of it.
    pub fn add_to(&mut self, name: &str) {
        self.written.push(number_of(name));
    }
}

fn conversation_of(record: &Record) -> Option<(&str, &str)> {
    match record {
        Record::Approval(approval) => Some((&approval.key.agent, &approval.key.conversation)),
        Record::Claim(claim) => Some((&claim.agent, &claim.conversation)),
        Record::Grant(grant) => Some((&grant.agent, &grant.conversation)),
        Record::Standing(standing) => Some((&standing.agent, &standing.conversation)),
        _ => None,
    }
}

fn scope_of(record: &Record) -> Scope {
    match (record, conversation_of(record)) {
        (_, Some((agent, conversation))) => number_of(&Claim::slot(agent, conversation)),
        (Record::CountedCall(counted_call), _) => number_of(&counted_call.window),
        (Record::Mark(mark), _) => number_of(&mark.slot),
        (Record::Freeze(_) | Record::ClockSteps(_), _) => FLEET,
        _ => number_of(&record.key()),
    }
}
