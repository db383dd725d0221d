//! The one thread that changes state.

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Authority, Replica, StoreError, Txn, Upkeep};

const TICK: Duration = Duration::from_millis(200);
const MOST_JOBS: usize = 64;

pub enum Message {
    Job(Box<dyn Job>),
    Close(oneshot::Sender<()>),
}

pub trait Job: Send {
    fn run(&mut self, txn: &mut Txn) -> Result<(), StoreError>;
    /// Its caller has gone, so spending an approval for it would only waste one.
    fn is_abandoned(&self) -> bool;
    fn finish(self: Box<Self>, committed: Result<(), StoreError>);
}

pub struct Pending<F, T> {
    pub work: F,
    pub outcome: Option<T>,
    pub reply: oneshot::Sender<Result<T, StoreError>>,
}

impl<T: Send, F: FnMut(&mut Txn) -> Result<T, StoreError> + Send> Job for Pending<F, T> {
    fn run(&mut self, txn: &mut Txn) -> Result<(), StoreError> {
        (self.work)(txn).map(|outcome| self.outcome = Some(outcome))
    }

    fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    fn finish(self: Box<Self>, committed: Result<(), StoreError>) {
        let Self { outcome, reply, .. } = *self;
        if let Some(answer) = committed.map(|()| outcome).transpose() {
            reply.send(answer).ok();
        }
    }
}

pub struct Health {
    /// While this is set, the replica may be behind the authority.
    pub fault: Option<StoreError>,
    pub current_at: Instant,
}

impl Default for Health {
    fn default() -> Self {
        Self { fault: None, current_at: Instant::now() }
    }
}

pub struct Committer {
    replica: Arc<Replica>,
    authority: Box<dyn Authority>,
    upkeep: Upkeep,
    health: Arc<Mutex<Health>>,
}

impl Committer {
    pub fn new(
        replica: Arc<Replica>,
        authority: Box<dyn Authority>,
        upkeep: Upkeep,
        health: Arc<Mutex<Health>>,
    ) -> Self {
        Self { replica, authority, upkeep, health }
    }

    pub fn run(mut self, queue: &mpsc::Receiver<Message>) {
        let mut next_tick = Instant::now();
        loop {
            let first = match queue.recv_timeout(next_tick.saturating_duration_since(Instant::now())) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let (mut jobs, mut closing) = (Vec::new(), None);
            for message in first.into_iter().chain(queue.try_iter()).take(MOST_JOBS) {
                match message {
                    Message::Job(job) => jobs.push(job),
                    Message::Close(done) => closing = Some(done),
                }
            }
            let committed = self.commit(&mut jobs).inspect_err(|error| self.fail(error));
            jobs.into_iter().for_each(|job| job.finish(committed.clone()));

            if closing.is_some() || Instant::now() >= next_tick {
                if self.health.lock().fault.is_none() {
                    self.authority.tend(&self.replica).unwrap_or_else(|error| self.fail(&error));
                }
                next_tick = Instant::now() + TICK;
            }
            if closing.is_some() {
                return self.replica.close();
            }
        }
    }

    fn commit(&mut self, jobs: &mut Vec<Box<dyn Job>>) -> Result<(), StoreError> {
        let recovering = self.health.lock().fault.is_some();
        if recovering {
            self.replica.reopen_if_failed()?;
            self.authority.catch_up(&self.replica)?;
        }
        jobs.retain(|job| !job.is_abandoned());
        let mut txn = Txn::new(self.replica.view()?, self.authority.now());
        (self.upkeep)(&mut txn)?;
        jobs.iter_mut().try_for_each(|job| job.run(&mut txn))?;

        let (view, batch) = txn.finish();
        let position = if batch.events.is_empty() { None } else { self.authority.commit(&batch)? };
        match self.replica.apply(view, position.as_ref()) {
            // The authority has the change, so the answer stands, unless only the replica could keep part of it.
            Err(error) if !batch.needs_replica => self.fail(&error),
            Err(error) => return Err(error),
            Ok(()) => {
                *self.health.lock() = Health::default();
                if recovering {
                    tracing::info!("the store works again");
                }
            }
        }
        Ok(())
    }

    fn fail(&self, error: &StoreError) {
        if self.health.lock().fault.replace(error.clone()).is_none() {
            tracing::error!(%error, "the store is failing; guarded calls are refused until it recovers");
        }
    }
}
