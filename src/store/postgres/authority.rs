//! Commits transactions to the database, and keeps the replica and the clock in step with it.
//!
//! Sidecars that want the same scope race to commit, and the loser runs its transactions again. One that keeps losing
//! takes a turn: it holds the locks of its scopes while it catches up and decides, so that nobody can come between.

use std::{sync::Arc, time::Duration};

use sayso_core::time::Span;

use super::{
    Target,
    archive::DatabaseArchive,
    carry_over,
    commit::{self, Author, FLEET_LOCK, Outcome},
    connection::Connection,
    follow::{self, Follower, Revision},
    rows, schema,
};
use crate::{
    audit::{Event, Journal, MOST_FOLLOWER_LAG},
    proto::EventKind,
    store::{
        Authority, Clock, RealClock, Replica, StoreError, Txn,
        authority::{Attempt, AuthorityInfo, Commit},
        clock::uptime,
        queue::Lane,
    },
};

/// After losing this many races a sidecar queues for a turn, so that a busier one cannot starve it.
const MAX_LOST_RACES: u32 = 2;

pub struct Postgres {
    connection: Connection,
    /// A turn is an open transaction. Nothing may be given a place in it, or it would hold the head's lock too.
    has_turn: bool,
    /// By the batch that is being committed.
    lost_races: u32,
    author: Author,
    journal: Arc<Journal>,
    clock: Arc<RealClock>,
    archive: Arc<DatabaseArchive>,
    revision: Option<Revision>,
    /// The uptime at which the replica was last brought forward.
    refreshed_at: Span,
    has_been_current: bool,
}

impl Postgres {
    /// Fails if the settings are wrong. A database that is only unreachable does not stop the sidecar from starting.
    pub fn open(
        target: Target,
        author: Author,
        journal: Arc<Journal>,
        replica: &Replica,
        clock: Arc<RealClock>,
    ) -> Result<Self, StoreError> {
        let mut connection = Connection::new(target.clone(), true)?;
        if let Err(error @ StoreError::Misconfigured(_)) = schema::migrate(&mut connection) {
            return Err(error);
        }
        Ok(Self {
            connection,
            has_turn: false,
            lost_races: 0,
            author,
            journal,
            archive: Arc::new(DatabaseArchive::new(target, clock.clone())?),
            clock,
            revision: None,
            refreshed_at: Span::zero(),
            has_been_current: replica
                .position()?
                .is_some_and(|position| follow::is_fleet_position(&position) && !carry_over::is_half_way(&position)),
        })
    }

    /// Sets the clock, and returns where a current replica would be. Unless it `waits`, that may lack the last moment's
    /// commits.
    fn newest(&mut self, waits: bool) -> Result<Revision, StoreError> {
        let asked = uptime();
        let sidecar = self.journal.chain();
        let row = self.connection.query_one("select * from sayso.refresh($1, $2)", &[&waits, &sidecar])?;
        self.clock.observe(row.try_get("time")?, asked);
        self.refreshed_at = asked;
        schema::check_version(row.try_get("version")?)?;
        let fleet: String = row.try_get("fleet")?;
        Ok(Revision {
            chain: follow::chain_of(&fleet, sidecar),
            fleet,
            sequence: rows::unsigned(&row, "sequence")?,
            hash: row.try_get("hash")?,
            event: rows::unsigned(&row, "event")?,
            head: None,
        })
    }

    fn refresh(&mut self, replica: &Replica, waits: bool) -> Result<(), StoreError> {
        let newest = self.newest(waits)?;
        if self.revision.as_ref().is_some_and(|ours| ours.head.is_some() && ours.position() == newest.position()) {
            return Ok(());
        }
        let ours = replica.position()?.and_then(|position| Revision::at(&position, self.journal.chain()));
        // A chain that has long been idle is removed, which is no loss.
        if let Some(ours) = ours.filter(|ours| !ours.fleet.is_empty())
            && (ours.fleet != newest.fleet
                || ours.sequence > newest.sequence
                || (1..ours.event).contains(&newest.event))
        {
            let message = format!(
                "the database was restored, replaced or lost commits: it is at commit {} of {}, and the local replica \
                 had reached commit {} of {}",
                newest.sequence, newest.fleet, ours.sequence, ours.fleet
            );
            tracing::error!("{message}");
            self.journal.append(&[Event { message, ..Event::new(EventKind::Checkpoint) }])?;
        }
        let follower = Follower { agent: &self.author.agent, sidecar: self.journal.chain() };
        self.revision = Some(follower.follow(&mut self.connection, replica, self.clock.read().now)?);
        Ok(())
    }

    fn try_commit(&mut self, txn: &Txn, lane: Lane) -> Result<Outcome, StoreError> {
        let outcome = match &self.revision {
            Some(revision @ Revision { head: Some(head), .. }) => {
                self.author.commit(&mut self.connection, revision, (&revision.chain, *head), txn, lane)?
            }
            _ => Outcome::Stale,
        };
        self.end_turn().map(|()| outcome)
    }

    /// Waits for a turn, and brings the replica forward in it. A normal attempt gives up if an urgent job arrives
    /// meanwhile. It needs no second connection, since those who wait behind it may hold all that a pooler has.
    fn take_turn(&mut self, txn: &Txn, replica: &Replica, attempt: Attempt<'_>) -> Result<(), StoreError> {
        // A freeze must not have to wait for everyone's turns.
        let mut locks = commit::locks(&txn.view.scopes.borrow());
        locks.retain(|lock| *lock != -FLEET_LOCK);
        let locks = format!("array{locks:?}::integer[]");
        // The session holds the locks while the places are committed. This is one message, so no pooler lends the session
        // out meanwhile, and no stall of the sidecar can leave them held. The database ends a turn that stalls later.
        let sql = format!(
            "begin isolation level read committed; set local lock_timeout = '2s';
            select sayso.lock({locks}); select sayso.place(true); select sayso.lock({locks}, true);
            commit and chain; set local idle_in_transaction_session_timeout = '1s';
            select sayso.lock({locks}); select pg_advisory_unlock_all()"
        );
        self.has_turn = match attempt.lane {
            Lane::Urgent => self.connection.execute(&sql).map(|()| true)?,
            Lane::Normal => self.connection.execute_until(&sql, attempt.queue.until_urgent())?,
        };
        let follower = Follower { agent: &self.author.agent, sidecar: self.journal.chain() };
        if self.has_turn
            && let Some(from) = self.revision.take()
            && let Some(revision) = follower.load(&mut self.connection, replica, Some(from), self.clock.read().now)?
        {
            self.revision = Some(revision);
            return Ok(());
        }
        self.end_turn()?;
        self.refresh(replica, true)
    }

    fn end_turn(&mut self) -> Result<(), StoreError> {
        if std::mem::take(&mut self.has_turn) { self.connection.execute("commit") } else { Ok(()) }
    }

    /// Finishes a transaction that changes nothing. It is right if what it read held at some moment after it was asked
    /// for. Before any later attempt the replica has just been refreshed, so only the first needs to ask.
    fn confirm(&mut self, txn: &Txn, replica: &Replica, attempt: Attempt<'_>) -> Result<Commit, StoreError> {
        if let Some(revision) = self.revision.as_ref().filter(|_| attempt.number == 0 && attempt.has_jobs)
            && !commit::still_holds(&mut self.connection, revision, txn)?
        {
            return self.refresh(replica, true).map(|()| Commit::Stale);
        }
        self.end_turn()?;
        if !txn.events.is_empty() {
            self.journal.append(&txn.events)?;
        }
        Ok(Commit::Done(None))
    }
}

impl Authority for Postgres {
    fn info(&self) -> AuthorityInfo {
        AuthorityInfo {
            patience: Duration::from_millis(2500),
            is_shared: true,
            has_been_current: self.has_been_current,
            clock: Clock::Real(self.clock.clone()),
            archive: Some(self.archive.clone()),
        }
    }

    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError> {
        self.revision = None;
        schema::migrate(&mut self.connection)?;
        if carry_over::is_due(replica)? {
            let newest = self.newest(true)?;
            carry_over::run(&mut self.connection, &self.author, &newest, replica, &self.clock)?;
        }
        self.refresh(replica, true)?;
        replica.flush()
    }

    fn commit(&mut self, txn: &Txn, replica: &Replica, attempt: Attempt<'_>) -> Result<Commit, StoreError> {
        if attempt.number == 0 {
            self.lost_races = 0;
            // An urgent job may have come between a turn and its use.
            self.end_turn()?;
            if txn.view.scopes.borrow().needs_current || uptime() - self.refreshed_at > MOST_FOLLOWER_LAG {
                return self.refresh(replica, true).map(|()| Commit::Stale);
            }
        }
        // A refused vote or grant is committed too, so that it is ordered among the fleet's events and survives the
        // loss of this sidecar's disk.
        if !txn.changes_state() && !txn.events.iter().any(Event::is_retained) {
            return self.confirm(txn, replica, attempt);
        }
        match self.try_commit(txn, attempt.lane)? {
            Outcome::Done(head) => {
                self.archive.note_commit();
                self.revision =
                    self.revision.take().map(|was| Revision { event: head.sequence, head: Some(head), ..was });
                Ok(Commit::Done(self.revision.as_ref().map(Revision::position)))
            }
            Outcome::Listed => self.refresh(replica, true).map(|()| Commit::NotNew),
            Outcome::Stale => {
                self.lost_races += 1;
                if self.lost_races >= MAX_LOST_RACES {
                    return self.take_turn(txn, replica, attempt).map(|()| Commit::Stale);
                }
                self.refresh(replica, true).map(|()| Commit::Stale)
            }
        }
    }

    fn abandon(&mut self) {
        if std::mem::take(&mut self.has_turn) {
            self.connection.close();
        }
    }

    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError> {
        self.refresh(replica, false)?;
        self.clock.deletion_time().map_or(Ok(()), |time| replica.forget(time))?;
        replica.flush()
    }
}
