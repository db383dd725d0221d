//! The one thread that changes state.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc,
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Authority, Replica, StoreError, Txn, Upkeep, authority::Commit};

const TICK: Duration = Duration::from_millis(200);
const MOST_JOBS: usize = 64;
/// Past this, the other waiting jobs get a commit of their own.
const MOST_BYTES: usize = 4 << 20;
const MOST_ATTEMPTS: u32 = 8;

/// Goes with each answer, until its caller has taken it. Only then is its size charged to that caller.
type Untaken = Arc<()>;

pub enum Message {
    Job(Box<dyn Job>),
    Close(oneshot::Sender<()>),
}

pub trait Job: Send {
    fn run(&mut self, txn: &mut Txn) -> Result<(), StoreError>;
    /// Its caller has gone, so spending an approval for it would only waste one.
    fn is_abandoned(&self) -> bool;
    fn finish(self: Box<Self>, committed: Result<(), StoreError>, untaken: Untaken);
}

pub struct Pending<F, T> {
    pub work: F,
    pub outcome: Option<T>,
    pub reply: oneshot::Sender<(Result<T, StoreError>, Untaken)>,
}

impl<T: Send, F: FnMut(&mut Txn) -> Result<T, StoreError> + Send> Job for Pending<F, T> {
    fn run(&mut self, txn: &mut Txn) -> Result<(), StoreError> {
        (self.work)(txn).map(|outcome| self.outcome = Some(outcome))
    }

    fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    fn finish(self: Box<Self>, committed: Result<(), StoreError>, untaken: Untaken) {
        let Self { outcome, reply, .. } = *self;
        if let Some(answer) = committed.map(|()| outcome).transpose() {
            reply.send((answer, untaken)).ok();
        }
    }
}

pub struct Health {
    /// While this is set, the replica may be behind the authority.
    pub fault: Mutex<Option<StoreError>>,
    pub failures: AtomicU64,
    pub current_at: Mutex<Instant>,
    pub has_been_current: AtomicBool,
}

impl Health {
    pub fn new(has_been_current: bool) -> Self {
        let (current_at, has_been_current) = (Mutex::new(Instant::now()), has_been_current.into());
        Self { fault: Mutex::default(), failures: AtomicU64::new(0), current_at, has_been_current }
    }
}

pub struct Committer {
    replica: Arc<Replica>,
    authority: Box<dyn Authority>,
    upkeep: Upkeep,
    health: Arc<Health>,
    has_caught_up: bool,
    /// The bytes of payloads in answers that may not have been taken yet.
    loaded: usize,
}

impl Committer {
    pub fn new(replica: Arc<Replica>, authority: Box<dyn Authority>, upkeep: Upkeep, health: Arc<Health>) -> Self {
        Self { replica, authority, upkeep, health, has_caught_up: false, loaded: 0 }
    }

    pub fn run(mut self, queue: &mpsc::Receiver<Message>) {
        let (mut next_tick, untaken) = (Instant::now(), Untaken::default());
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
            loop {
                let committed = self.commit(&mut jobs).inspect_err(|error| self.fail(error));
                let settled = committed.clone().unwrap_or(jobs.len());
                jobs.drain(..settled).for_each(|job| job.finish(committed.clone().map(drop), untaken.clone()));
                // Small requests can have large answers, which must not pile up faster than they are sent or refused.
                while self.loaded > MOST_BYTES && Arc::strong_count(&untaken) > 1 {
                    std::thread::sleep(Duration::from_millis(1));
                }
                if Arc::strong_count(&untaken) == 1 {
                    self.loaded = 0;
                }
                if jobs.is_empty() {
                    break;
                }
            }

            if closing.is_some() || Instant::now() >= next_tick {
                if self.health.fault.lock().is_none() {
                    self.authority.tend(&self.replica).unwrap_or_else(|error| self.fail(&error));
                }
                next_tick = Instant::now() + TICK;
            }
            if closing.is_some() {
                return self.replica.close();
            }
        }
    }

    /// Commits the first of the jobs, and says how many.
    fn commit(&mut self, jobs: &mut Vec<Box<dyn Job>>) -> Result<usize, StoreError> {
        if !self.has_caught_up {
            self.replica.reopen_if_failed()?;
            self.authority.catch_up(&self.replica)?;
            self.has_caught_up = true;
        }
        for attempt in 0..MOST_ATTEMPTS {
            jobs.retain(|job| !job.is_abandoned());
            let (mut txn, mut count) = (Txn::new(self.replica.view()?, self.authority.now()), 0);
            (self.upkeep)(&mut txn)?;
            while count < jobs.len() && txn.size + txn.loaded.get() < MOST_BYTES {
                jobs[count].run(&mut txn)?;
                count += 1;
            }
            let Commit::Done(position) = self.authority.commit(&txn, &self.replica, attempt)? else { continue };
            self.loaded += txn.loaded.get();
            match self.replica.apply(txn.view, position.as_ref()) {
                // The authority has the change, so the answer stands, unless only the replica could keep part of it.
                Err(error) if !txn.has_payload || self.authority.terms().is_shared => self.fail(&error),
                Err(error) => return Err(error),
                Ok(()) => self.succeed(),
            }
            return Ok(count);
        }
        Err(StoreError("the state kept changing under this transaction".into()))
    }

    fn succeed(&self) {
        *self.health.current_at.lock() = Instant::now();
        self.health.has_been_current.store(true, Ordering::Relaxed);
        if self.health.fault.lock().take().is_some() {
            tracing::info!("the store works again");
        }
    }

    fn fail(&mut self, error: &StoreError) {
        self.authority.abandon();
        self.has_caught_up = false;
        self.health.failures.fetch_add(1, Ordering::Relaxed);
        if self.health.fault.lock().replace(error.clone()).is_none() {
            tracing::error!(%error, "the store is failing; guarded calls are refused until it recovers");
        }
    }
}
