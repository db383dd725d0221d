//! The one thread that changes state.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Authority, Replica, StoreError, Txn, Upkeep, View,
    archived::Guesses,
    authority::{Attempt, AuthorityInfo, Commit},
    health::Health,
    observer::ObserverSlot,
    queue::{Batch, InTransit, Lane, Queue},
};

const TICK: Duration = Duration::from_millis(200);
/// Past either of these, a batch's other jobs get a commit of their own.
const MOST_BYTES: usize = 4 << 20;
const MOST_TIME: Duration = Duration::from_millis(50);
const MOST_ATTEMPTS: u32 = 10;

pub struct Committer {
    replica: Arc<Replica>,
    authority: Box<dyn Authority>,
    info: AuthorityInfo,
    upkeep: Upkeep,
    queue: Arc<Queue>,
    health: Arc<Health>,
    observer: ObserverSlot,
    has_caught_up: bool,
    in_transit: InTransit,
    /// The bytes of the payloads in the answers that are in transit.
    bytes_in_transit: usize,
}

impl Committer {
    pub fn new(
        replica: Arc<Replica>,
        authority: Box<dyn Authority>,
        upkeep: Upkeep,
        queue: Arc<Queue>,
        health: Arc<Health>,
        observer: ObserverSlot,
    ) -> Self {
        Self {
            replica,
            info: authority.info(),
            authority,
            upkeep,
            queue,
            health,
            observer,
            has_caught_up: false,
            in_transit: InTransit::default(),
            bytes_in_transit: 0,
        }
    }

    /// Returns once the queue is closed and empty.
    pub fn run(mut self) {
        let mut next_tick = Instant::now();
        while let Some(mut batch) = self.queue.take(next_tick) {
            let committed = self.commit(&mut batch).inspect_err(|error| self.fail(error));
            let finished = committed.clone().unwrap_or(batch.jobs.len());
            for job in batch.jobs.drain(..finished) {
                job.finish(committed.clone().map(drop), self.in_transit.clone());
            }
            self.queue.put_back(batch);
            self.let_answers_leave();
            if Instant::now() >= next_tick && !self.queue.has_urgent() {
                self.tend();
                next_tick = Instant::now() + TICK;
            }
        }
        self.tend();
        self.replica.close();
    }

    /// Commits the first of the batch's jobs, and says how many: none, if upkeep or an urgent job must go first.
    fn commit(&mut self, batch: &mut Batch) -> Result<usize, StoreError> {
        if !self.has_caught_up {
            self.replica.reopen_if_failed()?;
            self.authority.catch_up(&self.replica)?;
            self.has_caught_up = true;
        }
        let mut guesses = Guesses { replica_is_behind: self.info.is_shared, call_is_new: self.info.is_shared };
        for number in 0..MOST_ATTEMPTS {
            if batch.lane == Lane::Normal && self.queue.has_urgent() {
                return Ok(0);
            }
            let (txn, count) = self.run_jobs(batch, guesses)?;
            let attempt = Attempt { number, lane: batch.lane, has_jobs: count > 0, queue: &self.queue };
            let outcome = self.authority.commit(&txn, &self.replica, attempt)?;
            guesses.replica_is_behind = false;
            guesses.call_is_new &= !matches!(outcome, Commit::NotNew);
            let Commit::Done(position) = outcome else { continue };
            if txn.changes_state() {
                self.health.committed(number + 1);
            }
            if let Some(observer) = self.observer.get() {
                txn.events.iter().for_each(|event| observer.recorded(event));
                txn.changes_of_state().for_each(|(was, approval)| observer.changed(was, approval));
            }
            self.bytes_in_transit += txn.bytes_loaded();
            match self.replica.apply(txn.view, position.as_ref()) {
                // The authority has the change, so the answer stands, unless only the replica could keep part of it.
                Err(error) if !txn.has_payload || self.info.is_shared => self.fail(&error),
                Err(error) => return Err(error),
                Ok(()) => {
                    self.replica.mark_recovered();
                    self.health.succeeded();
                }
            }
            return Ok(count);
        }
        Err(StoreError::Failed("the state kept changing under this transaction".into()))
    }

    /// Runs as many jobs as fit one commit over a new draft. A job that fails is answered and leaves the batch, and
    /// the others run again, since it may have left half of a change in the draft.
    fn run_jobs(&mut self, batch: &mut Batch, guesses: Guesses) -> Result<(Txn, usize), StoreError> {
        'again: loop {
            batch.jobs.retain(|job| !job.is_abandoned());
            self.authority.update_clock();
            let archive = self.info.archive.clone();
            let view = View { archive, guesses, is_hurried: self.info.is_shared, ..self.replica.view()? };
            let mut txn = Txn::new(view, self.info.clock.read());
            if batch.lane == Lane::Normal && (self.upkeep)(&mut txn)?.is_break() {
                return Ok((txn, 0));
            }
            let began = Instant::now();
            let mut count = 0;
            while let Some(job) = batch.jobs.get_mut(count) {
                if let Err(error) = job.run(&mut txn) {
                    if self.replica.has_failed() {
                        return Err(error);
                    }
                    self.health.job_failed(&error);
                    batch.jobs.remove(count).finish(Err(error), self.in_transit.clone());
                    continue 'again;
                }
                count += 1;
                if txn.size + txn.bytes_loaded() >= MOST_BYTES || began.elapsed() >= MOST_TIME {
                    break;
                }
            }
            return Ok((txn, count));
        }
    }

    /// Small requests can have large answers, which must not pile up faster than they are sent or refused.
    fn let_answers_leave(&mut self) {
        let any_in_transit = || Arc::strong_count(&self.in_transit) > 1;
        while self.bytes_in_transit > MOST_BYTES && any_in_transit() && !self.queue.has_urgent() {
            std::thread::sleep(Duration::from_millis(1));
        }
        if !any_in_transit() {
            self.bytes_in_transit = 0;
        }
    }

    fn tend(&mut self) {
        if self.health.fault().is_none() {
            self.authority.tend(&self.replica).unwrap_or_else(|error| self.fail(&error));
        }
    }

    fn fail(&mut self, error: &StoreError) {
        self.authority.abandon();
        self.has_caught_up = false;
        self.health.failed(error);
    }
}
