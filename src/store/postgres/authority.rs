//! Commits to the database, on its clock, and looks for others' commits.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use chrono::SubsecRound;

use super::{
    Target,
    follow::{self, Revision},
    link::{self, Link},
    schema,
};
use crate::{
    audit::{Bundle, Event, Journal},
    clock::{self, Clock, Time},
    identity::SigningKey,
    policy::Policy,
    proto::EventKind,
    store::{
        Authority, Replica, StoreError, Txn,
        authority::{Commit, Terms},
        record::keys,
    },
};

/// After losing this many races a sidecar queues for the head's lock, so that a busier one cannot starve it.
const RACES: u32 = 2;
/// The database ends the turn of a sidecar that stalls in it.
const TAKE_TURN: &str = "begin isolation level read committed;
    set local idle_in_transaction_session_timeout = '1s'; set local lock_timeout = '2s';
    select from sayso.head for update";

pub struct Postgres {
    link: Link,
    journal: Arc<Journal>,
    policy: Arc<ArcSwap<Policy>>,
    signing_key: Arc<ArcSwap<SigningKey>>,
    /// What the replica holds.
    revision: Option<Revision>,
    /// The database's time at that instant.
    clock: (Time, Instant),
    has_turn: bool,
    has_been_current: bool,
}

impl Postgres {
    /// Fails for a mistake in the settings. A database that is merely away does not stop the start.
    pub fn open(
        target: Target,
        journal: Arc<Journal>,
        replica: &Replica,
        policy: Arc<ArcSwap<Policy>>,
        signing_key: Arc<ArcSwap<SigningKey>>,
    ) -> Result<Self, StoreError> {
        let mut link = Link::new(target, true)?;
        schema::migrate(&mut link).or_else(|error| if link::is_mistake(&error) { Err(error) } else { Ok(()) })?;
        let has_been_current = replica.position()?.is_some_and(|position| follow::origin(&position).is_some());
        let clock = (clock::now(), Instant::now());
        Ok(Self { link, journal, policy, signing_key, revision: None, clock, has_turn: false, has_been_current })
    }

    /// Sets the clock and brings the replica forward. False where it was current already.
    fn look(&mut self, replica: &Replica) -> Result<bool, StoreError> {
        let asked = Instant::now();
        let sql = "select version, fleet, sequence, hash, lasting, clock_timestamp() as time from sayso.head";
        let row = self.link.query_one(sql, &[])?;
        self.clock = (row.try_get("time")?, asked + asked.elapsed() / 2);
        schema::known(row.try_get("version")?)?;

        let (newest, position) = (Revision::of(&row)?, replica.position()?);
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
        let now = self.now();
        self.revision = Some(follow::follow(&mut self.link, replica, now)?);
        Ok(true)
    }

    /// `None` where the state has moved on.
    fn send(&mut self, txn: &Txn) -> Result<Option<Revision>, StoreError> {
        let Some(Revision { fleet, head }) = self.revision.clone() else { return Ok(None) };
        let bundle = Bundle::seal(&fleet, head, txn.now, &txn.events, &self.signing_key.load())?;

        let mut columns = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        columns.extend(txn.view.payloads.iter().map(|(id, bytes)| (keys::approval(id), true, bytes.clone(), None)));
        for record in &txn.view.changed {
            columns.extend([(record.key(), false, serde_json::to_vec(record)?, record.forget_time())]);
        }
        let ([previous, _], [hash, lasting]) = (head.text(), bundle.end.text());
        let expire_time = txn.now + self.policy.load().retention.keep_for;
        let row = self.link.query_one(
            "select sayso.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
            &[
                &previous,
                &fleet.as_str(),
                &(bundle.end.sequence as i64),
                &hash,
                &lasting,
                &bundle.signature.as_str(),
                &txn.now,
                &expire_time,
                &bundle.lines.as_slice(),
                &columns.0,
                &columns.1,
                &columns.2,
                &columns.3,
            ],
        )?;
        Ok(row.try_get::<_, bool>(0)?.then_some(Revision { fleet, head: bundle.end }))
    }

    fn end_turn(&mut self) -> Result<(), StoreError> {
        if std::mem::take(&mut self.has_turn) { self.link.execute("commit") } else { Ok(()) }
    }
}

impl Authority for Postgres {
    fn terms(&self) -> Terms {
        Terms {
            patience: Duration::from_millis(2500),
            is_shared: true,
            has_been_current: self.has_been_current,
            clock: Clock::System,
        }
    }

    fn now(&self) -> Time {
        (self.clock.0 + self.clock.1.elapsed()).trunc_subsecs(6)
    }

    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError> {
        schema::migrate(&mut self.link)?;
        self.look(replica)?;
        replica.flush()
    }

    fn commit(&mut self, txn: &Txn, replica: &Replica, attempt: u32) -> Result<Commit, StoreError> {
        // A refused vote or grant is committed too, so that it takes its place in the story and outlives this disk.
        if !txn.changes_state() && !txn.events.iter().any(Event::is_lasting) {
            // It stands if it saw the state as of some moment since it was asked for. A second attempt has.
            if attempt == 0 && self.look(replica)? {
                return Ok(Commit::Stale);
            }
            self.end_turn()?;
            if !txn.events.is_empty() {
                self.journal.append(&txn.events)?;
            }
            return Ok(Commit::Done(None));
        }
        if let Some(revision) = self.send(txn)? {
            self.end_turn()?;
            return Ok(Commit::Done(Some(self.revision.insert(revision).position())));
        }
        if attempt + 1 >= RACES && !self.has_turn {
            self.link.execute(TAKE_TURN)?;
            self.has_turn = true;
        }
        self.look(replica).map(|_| Commit::Stale)
    }

    fn abandon(&mut self) {
        if std::mem::take(&mut self.has_turn) {
            self.link.close();
        }
    }

    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError> {
        replica.forget(self.now())?;
        replica.flush()
    }
}
