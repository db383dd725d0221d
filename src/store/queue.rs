//! The transactions that wait for the committing thread, in two lanes.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, oneshot};

use super::{StoreError, Txn};

/// Transactions that may wait in one lane. More are refused.
const MOST_WAITING: usize = 4096;
const MOST_IN_A_BATCH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// For the kill switch. It goes before everything else, here and at the database.
    Urgent,
    Normal,
}

/// Goes with each answer until its caller has taken it, so that the committer can count the answers in transit.
pub type InTransit = Arc<()>;

pub trait Job: Send {
    fn run(&mut self, txn: &mut Txn) -> Result<(), StoreError>;
    /// Its caller has gone, so spending an approval for it would only waste one.
    fn is_abandoned(&self) -> bool;
    fn finish(self: Box<Self>, committed: Result<(), StoreError>, in_transit: InTransit);
}

pub struct Pending<F, T> {
    pub work: F,
    pub outcome: Option<T>,
    pub reply: oneshot::Sender<(Result<T, StoreError>, InTransit)>,
}

impl<T: Send, F: FnMut(&mut Txn) -> Result<T, StoreError> + Send> Job for Pending<F, T> {
    fn run(&mut self, txn: &mut Txn) -> Result<(), StoreError> {
        (self.work)(txn).map(|outcome| self.outcome = Some(outcome))
    }

    fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    fn finish(self: Box<Self>, committed: Result<(), StoreError>, in_transit: InTransit) {
        let Self { outcome, reply, .. } = *self;
        if let Some(answer) = committed.map(|()| outcome).transpose() {
            reply.send((answer, in_transit)).ok();
        }
    }
}

/// Jobs of one lane, oldest first, that share a commit if they fit.
pub struct Batch {
    pub lane: Lane,
    pub jobs: Vec<Box<dyn Job>>,
}

#[derive(Default)]
pub struct Queue {
    waiting: Mutex<Waiting>,
    arrived: Condvar,
    urgent_arrived: Notify,
}

#[derive(Default)]
struct Waiting {
    /// Indexed by `Lane`.
    lanes: [VecDeque<Box<dyn Job>>; 2],
    is_closed: bool,
}

impl Waiting {
    fn is_empty(&self) -> bool {
        self.lanes.iter().all(VecDeque::is_empty)
    }
}

impl Queue {
    pub fn push(&self, lane: Lane, job: Box<dyn Job>) -> Result<(), StoreError> {
        let mut waiting = self.waiting.lock();
        if waiting.is_closed || waiting.lanes[lane as usize].len() >= MOST_WAITING {
            return Err(StoreError::Failed("the store is too busy, or stopping".into()));
        }
        waiting.lanes[lane as usize].push_back(job);
        self.arrived.notify_one();
        if lane == Lane::Urgent {
            self.urgent_arrived.notify_one();
        }
        Ok(())
    }

    /// The next batch, which is empty if no job came by the `deadline`. `None` once it is closed and has no more.
    pub fn take(&self, deadline: Instant) -> Option<Batch> {
        let mut waiting = self.waiting.lock();
        self.arrived.wait_while_until(&mut waiting, |waiting| waiting.is_empty() && !waiting.is_closed, deadline);
        if waiting.is_closed && waiting.is_empty() {
            return None;
        }
        let lane = if waiting.lanes[Lane::Urgent as usize].is_empty() { Lane::Normal } else { Lane::Urgent };
        let jobs = &mut waiting.lanes[lane as usize];
        Some(Batch { lane, jobs: jobs.drain(..jobs.len().min(MOST_IN_A_BATCH)).collect() })
    }

    /// Returns what is left of a batch to the front of its lane.
    pub fn put_back(&self, batch: Batch) {
        let jobs = &mut self.waiting.lock().lanes[batch.lane as usize];
        batch.jobs.into_iter().rev().for_each(|job| jobs.push_front(job));
    }

    pub fn has_urgent(&self) -> bool {
        !self.waiting.lock().lanes[Lane::Urgent as usize].is_empty()
    }

    pub async fn until_urgent(&self) {
        while !self.has_urgent() {
            self.urgent_arrived.notified().await;
        }
    }

    /// Takes no more jobs.
    pub fn close(&self) {
        self.waiting.lock().is_closed = true;
        self.arrived.notify_one();
    }
}
