//! The authority of a lone sidecar: its journal. A change counts once its line is synced.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use sayso_core::{
    approval::Approval,
    policy::{Mark, Policy},
};
use serde_json::value::to_raw_value;

use super::{
    Authority, Clock, RealClock, Replica, StoreError, Txn, View,
    authority::{Attempt, AuthorityInfo, Commit, Position},
    clock::{Reading, uptime},
    journal_archive::JournalArchive,
    record::{Record, keys},
};
use crate::{
    audit::{Event, Journal, Reader},
    proto::EventKind,
    system::clock,
};

const SOURCE: &str = "journal/";

pub fn is_lone_position(position: &Position) -> bool {
    position.source.starts_with(SOURCE)
}

pub struct Embedded {
    journal: Arc<Journal>,
    policy: Arc<ArcSwap<Policy>>,
    clock: Arc<RealClock>,
    /// The last event that has been applied to the replica. Retention must keep every later one.
    applied: Arc<AtomicU64>,
    archive: Option<Arc<JournalArchive>>,
}

impl Embedded {
    /// Brings the replica forward from the journal. Retention must keep what follows `applied`.
    pub fn open(
        journal: Arc<Journal>,
        replica: &Replica,
        policy: Arc<ArcSwap<Policy>>,
        clock: Arc<RealClock>,
        applied: Arc<AtomicU64>,
    ) -> Result<Self, StoreError> {
        let archive = Some(Arc::new(JournalArchive::new(journal.clone(), clock.clone())));
        let mut embedded = Self { journal, policy, clock, applied, archive };
        embedded.update_clock();
        embedded.catch_up(replica)?;
        if embedded.journal.is_outdated {
            embedded.journal.rotate(embedded.header(&replica.view()?)?)?;
        }
        Ok(embedded)
    }

    /// Brings forward a replica that was a lone sidecar's, or rebuilds one that was lost, before a fleet takes its
    /// state over. It leaves any other as it is.
    pub fn finish(
        journal: Arc<Journal>,
        replica: &Replica,
        policy: Arc<ArcSwap<Policy>>,
        clock: Arc<RealClock>,
    ) -> Result<(), StoreError> {
        let was_lone = match replica.position()? {
            Some(position) => is_lone_position(&position),
            None => holds_state(&journal)?,
        };
        if was_lone {
            Self { journal, policy, clock, applied: Arc::default(), archive: None }.replay(replica)
        } else {
            Ok(())
        }
    }

    /// A journal that is kept for less time than closed approvals are cannot stand in for the replica.
    fn choose_what_to_keep(&self, replica: &Replica) {
        replica.drops.store(self.policy.load().retention.keep_for >= Approval::KEPT_FOR * 2, Ordering::Relaxed);
    }

    fn position(&self, sequence: u64) -> Position {
        Position { source: format!("{SOURCE}{}", self.journal.chain()), sequence, own: None }
    }

    fn advance(&self, replica: &Replica, view: View, sequence: u64) -> Result<(), StoreError> {
        replica.apply(view, Some(&self.position(sequence)))?;
        self.applied.store(sequence, Ordering::Relaxed);
        Ok(())
    }

    /// Builds a segment's first event. It repeats the freezes, the limits' counts, the marks and the public keys, so
    /// that they survive the deletion of older segments. Approvals and grants are left out: losing one only causes a denial.
    fn header(&self, view: &View) -> Result<Event, StoreError> {
        let keep_for = self.policy.load().retention.keep_for;
        let mut restated = Vec::new();
        for record in [keys::COUNTED_CALL, keys::MARK].into_iter().flat_map(|kind| view.scan(kind, "", Some)) {
            let outlasts_its_event = match &record {
                Ok(Record::CountedCall(call)) => call.expire_time > call.time + keep_for,
                Ok(Record::Mark(Mark { setting, .. })) => {
                    setting.as_ref().is_some_and(|set| set.expire_time > set.time + keep_for)
                }
                _ => true,
            };
            if outlasts_its_event {
                restated.push(record?);
            }
        }
        restated.extend(view.freezes().iter().cloned().map(Record::Freeze));
        restated.extend(view.records(keys::PUBLIC_KEY)?);
        let records = restated.iter().map(to_raw_value).collect::<Result<_, _>>()?;
        Ok(Event { records, ..Event::new(EventKind::Checkpoint) })
    }

    fn replay(&self, replica: &Replica) -> Result<(), StoreError> {
        let after = self.starting_point(replica, self.journal.sync()?)?;
        let end = self.journal.sync()?;
        let mut reader = Reader::new(self.journal.dir(), after);
        let mut view = replica.view()?;
        while let Some(link) = reader.next(end)? {
            if link.previous_retained.is_some() {
                for record in reader.event()?.records {
                    restore(&mut view, serde_json::from_str(record.get())?, self.clock.read())?;
                }
            }
            if view.changed.len() >= 256 && !link.more {
                self.advance(replica, std::mem::replace(&mut view, replica.view()?), link.sequence)?;
            }
        }
        self.advance(replica, view, end)
    }

    /// The event after which to replay, for a journal that ends at `end`.
    fn starting_point(&self, replica: &Replica, end: u64) -> Result<u64, StoreError> {
        let Some(position) = replica.position()? else { return Ok(0) };
        let is_ours = position == self.position(position.sequence);
        if is_ours && position.sequence <= end && position.sequence + 1 >= self.journal.oldest()? {
            return Ok(position.sequence);
        }
        if (is_ours && position.sequence <= end) || !is_lone_position(&position) {
            return replica.clear().map(|()| 0);
        }
        // The replica has seen events that this journal lacks. What it knows to be spent or
        // stopped stays so; what it takes to be open has lost its record.
        let Position { source, sequence, .. } = position;
        let message =
            format!("the journal was cut or replaced: the local store had reached event {sequence} of {source}");
        tracing::error!("{message}; open and standing approvals and grants expire");
        replica.forget_recent();
        let mut view = replica.view()?;
        for mut approval in view.open_approvals("").collect::<Result<Vec<_>, _>>()? {
            approval.lapse(self.clock.read().now);
            view.put(Record::Approval(approval))?;
        }
        for record in
            [view.records(keys::GRANT)?, view.records(keys::CONSOLE_TOKEN)?, view.records(keys::STANDING)?].concat()
        {
            view.remove(&record.key())?;
        }
        view.draft.set(keys::CUT_AT, Some(end.to_string().as_bytes()));
        self.journal.rotate(Event { message, ..self.header(&view)? })?;
        let after = if is_ours { end } else { 0 };
        self.advance(replica, view, after).map(|()| after)
    }
}

impl Authority for Embedded {
    fn update_clock(&self) {
        let asked = uptime();
        self.clock.observe(clock::now(), asked);
    }

    fn info(&self) -> AuthorityInfo {
        AuthorityInfo {
            patience: Duration::from_secs(15),
            is_shared: false,
            has_been_current: true,
            clock: Clock::Real(self.clock.clone()),
            archive: self.archive.clone().map(|archive| archive as _),
        }
    }

    fn catch_up(&mut self, replica: &Replica) -> Result<(), StoreError> {
        self.choose_what_to_keep(replica);
        self.replay(replica)?;
        let cut_at = replica.view()?.count(keys::CUT_AT)?;
        self.archive.iter().for_each(|archive| archive.ignore_grants_through(cut_at));
        Ok(())
    }

    fn commit(&mut self, txn: &Txn, _: &Replica, _: Attempt<'_>) -> Result<Commit, StoreError> {
        if !txn.events.is_empty() {
            self.journal.append(&txn.events)?;
        }
        txn.changes_state().then(|| Ok(self.position(self.journal.sync()?))).transpose().map(Commit::Done)
    }

    fn tend(&mut self, replica: &Replica) -> Result<(), StoreError> {
        self.choose_what_to_keep(replica);
        let steady = self.clock.read().steady;
        replica.forget(steady)?;
        if self.journal.wants_rotation(self.policy.load().retention, steady) {
            self.journal.rotate(self.header(&replica.view()?)?)?;
            // Only this thread changes state, so the replica has all of it. Saying so keeps the next start short.
            self.advance(replica, replica.view()?, self.journal.sync()?)?;
        }
        Ok(())
    }
}

/// In a fleet, changes of state go to the database instead.
fn holds_state(journal: &Journal) -> Result<bool, StoreError> {
    let end = journal.sync()?;
    let mut reader = Reader::new(journal.dir(), 0);
    while let Some(link) = reader.next(end)? {
        if link.previous_retained.is_some() && !reader.event()?.records.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Puts a record from the journal, which lacks what only the replica may hold.
fn restore(view: &mut View, mut record: Record, Reading { now, steady }: Reading) -> Result<(), StoreError> {
    if record.forget_time().is_some_and(|time| time <= steady) {
        return view.remove(&record.key());
    }
    // A replica that never held its approval may be reading a journal from a backup, which lacks later uses and its end.
    if let Record::Standing(standing) = &record
        && view.standing(&standing.id)?.is_none()
        && view.stored_payload(&standing.id)?.is_empty()
    {
        return Ok(());
    }
    let Record::Approval(approval) = &mut record else { return view.put(record) };
    if approval.key.hashes.is_none() {
        approval.key.hashes = view
            .record(&keys::approval(&approval.id))?
            .and_then(Record::into_approval)
            .and_then(|known| known.key.hashes);
    }
    if approval.is_open() && view.payload(approval)?.abridged {
        approval.lapse(now);
    }
    view.put(record)
}
