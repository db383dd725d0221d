//! The two threads for checks that are too slow for the runtime's own.
//!
//! Parsed arguments can take sixteen times the size of their text, and the allocator keeps for each thread the most
//! that it has used. So all large arguments take turns on one thread, and the other slow checks on the second.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};

use crate::system::threads;

/// Arguments of more bytes than this are large.
const LARGE: usize = 256 << 10;
/// How long a check waits for its turn.
const WAIT: Duration = Duration::from_secs(20);

pub struct Workers {
    for_large: Worker,
    for_others: Worker,
}

struct Worker {
    /// Checks queue here rather than in `jobs`, so that one whose caller has gone leaves at once with its arguments.
    turn: Arc<Semaphore>,
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        Ok(Self { for_large: Worker::start("large-checks")?, for_others: Worker::start("slow-checks")? })
    }

    /// Does `work` on arguments of `size` bytes. `None` where its turn did not come in time, or it panicked.
    pub async fn run<T: Send + 'static>(&self, size: usize, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let worker = if size > LARGE { &self.for_large } else { &self.for_others };
        let turn = timeout(WAIT, worker.turn.clone().acquire_owned()).await.ok()?.ok()?;
        let (answer, answered) = oneshot::channel();
        let job = move || {
            answer.send(catch_unwind(AssertUnwindSafe(work)).ok()).ok();
            drop(turn);
        };
        worker.jobs.send(Box::new(job)).ok()?;
        answered.await.ok()?
    }
}

impl Worker {
    fn start(name: &str) -> io::Result<Self> {
        let (jobs, waiting) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        threads::spawn(name, move || waiting.into_iter().for_each(|job| job()))?;
        Ok(Self { turn: Arc::new(Semaphore::new(1)), jobs })
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[tokio::test]
    async fn large_arguments_share_one_thread_and_leave_the_other_free() {
        let workers = Workers::start().unwrap();
        let (release, released) = mpsc::channel();
        let here = || thread::current().id();
        let (first, second, small) = tokio::join!(
            workers.run(LARGE + 1, move || released.recv().map(|()| here()).unwrap()),
            workers.run(4 << 20, here),
            workers.run(LARGE, move || release.send(()).map(|()| here()).unwrap()),
        );
        assert_eq!(first.unwrap(), second.unwrap());
        assert_ne!(first.unwrap(), small.unwrap());
    }

    #[tokio::test]
    async fn a_check_that_panics_fails_alone() {
        let workers = Workers::start().unwrap();
        assert_eq!(workers.run(0, || -> u8 { panic!() }).await, None);
        assert_eq!(workers.run(0, || 1).await, Some(1));
    }
}
