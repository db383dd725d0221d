//! Commits transactions to the database, and keeps the replica and the clock in step with it.
//!
//! Sidecars normally race to commit, and the loser runs its transactions again. One that keeps losing, or has a freeze
//! to commit, takes a turn: a lock in the database that stops the others from committing until it is done.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use sayso_core::policy::Policy;

use super::{
    Target,
    connection::Connection,
    follow::{self, Revision},
    payloads::DatabasePayloads,
    schema,
};
use crate::{
    audit::{Bundle, Event, Journal},
    identity::SigningKey,
    proto::EventKind,
    store::{
        Authority, Clock, RealClock, Replica, StoreError, Txn,
        authority::{Attempt, AuthorityInfo, Commit},
        clock::uptime,
        queue::Lane,
        record::keys,
    },
};

/// After losing this many races a sidecar queues for a turn, so that a busier one cannot starve it.
const MAX_LOST_RACES: u32 = 2;

pub struct Postgres {
    connection: Connection,
    agent: String,
    journal: Arc<Journal>,
    policy: Arc<ArcSwap<Policy>>,
    signing_key: Arc<ArcSwap<SigningKey>>,
    clock: Arc<RealClock>,
    payloads: Arc<DatabasePayloads>,
    /// The state of the database that the replica reflects.
    revision: Option<Revision>,
    /// While this is true, no other sidecar can commit.
    has_turn: bool,
    has_been_current: bool,
}

impl Postgres {
    /// Fails if the settings are wrong. A database that is only unreachable does not stop the sidecar from starting.
    pub fn open(
        target: Target,
        agent: String,
        journal: Arc<Journal>,
        replica: &Replica,
        policy: Arc<ArcSwap<Policy>>,
        signing_key: Arc<ArcSwap<SigningKey>>,
        clock: Arc<RealClock>,
    ) -> Result<Self, StoreError> {
        let mut connection = Connection::new(target.clone(), true)?;
        if let Err(error @ StoreError::Misconfigured(_)) = schema::migrate(&mut connection) {
            return Err(error);
        }
        Ok(Self {
            connection,
            agent,
            journal,
            policy,
            signing_key,
            clock,
            payloads: Arc::new(DatabasePayloads::new(target)?),
            revision: None,
            has_turn: false,
            has_been_current: replica.position()?.as_ref().is_some_and(follow::is_fleet_position),
        })
    }

    /// Sets the clock and brings the replica forward. Returns false if the replica was already current.
    fn refresh(&mut self, replica: &Replica) -> Result<bool, StoreError> {
        let asked = uptime();
        let sql = "select version, fleet, sequence, hash, lasting, clock_timestamp() as time from sayso.head";
        let row = self.connection.query_one(sql, &[])?;
        self.clock.observe(row.try_get("time")?, asked);
        schema::check_version(row.try_get("version")?)?;

        let newest = Revision::of(&row)?;
        let position = replica.position()?;
        if position == Some(newest.position()) {
            self.revision = Some(newest);
            return Ok(false);
        }
        if let Some(ours) = position
            && let Some((fleet, _)) = follow::origin(&ours).filter(|(fleet, _)| !fleet.is_empty())
            && (fleet != newest.fleet || ours.sequence > newest.head.sequence)
        {
            let message = format!(
                "the database was restored, replaced or lost commits: it is at event {} of {}, and the local replica \
                 had reached event {} of {fleet}",
                newest.head.sequence, newest.fleet, ours.sequence
            );
            tracing::error!("{message}");
            self.journal.append(&[Event { message, ..Event::new(EventKind::Checkpoint) }])?;
        }
        self.follow(replica).map(|()| true)
    }

    fn follow(&mut self, replica: &Replica) -> Result<(), StoreError> {
        self.revision = Some(follow::follow(&mut self.connection, replica, &self.agent, self.clock.read().now)?);
        Ok(())
    }

    /// Returns the new revision, or `None` if another sidecar has committed since the replica was last brought forward.
    fn try_commit(&mut self, txn: &Txn) -> Result<Option<Revision>, StoreError> {
        let Some(Revision { fleet, head }) = self.revision.clone() else { return Ok(None) };
        let bundle = Bundle::seal(&fleet, head, txn.now, &txn.events, &self.signing_key.load())?;

        let mut columns = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (id, (agent, bytes)) in &txn.view.payloads {
            columns.extend([(keys::approval(id), Some(agent.clone()), bytes.clone(), None)]);
        }
        for record in &txn.view.changed {
            columns.extend([(record.key(), None, serde_json::to_vec(record)?, record.forget_time())]);
        }
        let [previous, _] = head.text();
        let [hash, retained] = bundle.end.text();
        let expire_time = txn.steady + self.policy.load().retention.keep_for;
        let row = self.connection.query_one(
            "select sayso.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
            &[
                &previous,
                &fleet.as_str(),
                &(bundle.end.sequence as i64),
                &hash,
                &retained,
                &bundle.signature.as_str(),
                &txn.now,
                &expire_time,
                &bundle.lines.as_slice(),
                &columns.0,
                &columns.1,
                &columns.2,
                &columns.3,
                &self.has_turn,
            ],
        )?;
        Ok(row.try_get::<_, bool>(0)?.then_some(Revision { fleet, head: bundle.end }))
    }

    /// Waits for a turn. A normal attempt gives up and returns false if an urgent job arrives meanwhile.
    fn take_turn(&mut self, attempt: Attempt<'_>) -> Result<bool, StoreError> {
        let is_urgent = attempt.lane == Lane::Urgent;
        // The database ends the turn of a sidecar that stalls in it.
        let sql = format!(
            "begin isolation level read committed;
            set local idle_in_transaction_session_timeout = '1s'; set local lock_timeout = '2s';
            select sayso.take_turn({is_urgent})"
        );
        self.has_turn = match is_urgent {
            true => self.connection.execute(&sql).map(|()| true)?,
            false => self.connection.execute_until(&sql, attempt.queue.until_urgent())?,
        };
        Ok(self.has_turn)
    }

    fn end_turn(&mut self) -> Result<(), StoreError> {
        if std::mem::take(&mut self.has_turn) { self.connection.execute("commit") } else { Ok(()) }
    }
}

impl Authority for Postgres {
    fn info(&self) -> AuthorityInfo {
        AuthorityInfo {
            patience: Duration::from_millis(2500),
            is_shared: true,
            has_been_current: self.has_been_current,
            clock: Clock::Real(self.clock.clone()),
            remote: Some(self.payloads.clone()),
        }
    }

    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError> {
        schema::migrate(&mut self.connection)?;
        self.refresh(replica)?;
        replica.flush()
    }

    fn commit(&mut self, txn: &Txn, replica: &Replica, attempt: Attempt<'_>) -> Result<Commit, StoreError> {
        // A refused vote or grant is committed too, so that it is ordered among the fleet's events and survives the
        // loss of this sidecar's disk.
        if !txn.changes_state() && !txn.events.iter().any(Event::is_retained) {
            // A transaction that only reads is valid if the replica was current at some moment after it was submitted.
            // Before any later attempt the replica has just been refreshed, so only the first needs to ask.
            if attempt.number == 0 && self.refresh(replica)? {
                return Ok(Commit::Stale);
            }
            self.end_turn()?;
            if !txn.events.is_empty() {
                self.journal.append(&txn.events)?;
            }
            return Ok(Commit::Done(None));
        }
        if let Some(revision) = self.try_commit(txn)? {
            self.end_turn()?;
            return Ok(Commit::Done(Some(self.revision.insert(revision).position())));
        }
        if self.has_turn || (attempt.lane == Lane::Normal && attempt.number + 1 < MAX_LOST_RACES) {
            self.refresh(replica)?;
        } else if self.take_turn(attempt)? {
            // The whole fleet waits during a turn, so the changes are loaded without first asking whether there are
            // any.
            self.follow(replica)?;
        }
        Ok(Commit::Stale)
    }

    fn abandon(&mut self) {
        if std::mem::take(&mut self.has_turn) {
            self.connection.close();
        }
    }

    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError> {
        self.clock.deletion_time().map_or(Ok(()), |time| replica.forget(time))?;
        replica.flush()
    }
}
