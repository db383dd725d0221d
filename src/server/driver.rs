//! Runs the sidecar's one thread of requests, and writes their events between its turns.
//!
//! One thread answers a check sooner, and for less CPU, than several that hand work around. It leaves the runtime for
//! each write, so that a standby thread can take over and refuse calls if the disk hangs.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use tokio::runtime::Runtime;

use crate::{
    audit::{Batch, Journal, Written},
    system::stall::StallTimer,
};

/// How long a write may keep the requests' thread before the standby serves them.
const STANDBY_AFTER: Duration = Duration::from_millis(200);

pub fn run<T: Send + 'static>(
    runtime: &Runtime,
    journal: &Journal,
    batch: &Batch,
    work: impl Future<Output = T> + Send + 'static,
) -> anyhow::Result<T> {
    let mut work = runtime.spawn(work);
    let writing = &StallTimer::default();
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        thread::Builder::new().name("standby".into()).spawn_scoped(scope, move || {
            while ended.recv_timeout(STANDBY_AFTER) == Err(RecvTimeoutError::Timeout) {
                if writing.elapsed() > STANDBY_AFTER {
                    runtime.block_on(stand_in(journal, batch, writing));
                }
            }
        })?;
        let mut written = None;
        loop {
            let outcome = runtime.block_on(async {
                // Waking a task from outside the runtime would cost a system call.
                written.take().into_iter().for_each(Written::tell_callers);
                tokio::select! {
                    biased;
                    outcome = &mut work => Some(outcome),
                    () = batch.filled() => None,
                }
            });
            match outcome {
                Some(outcome) => return Ok(outcome?),
                None => written = Some(writing.time(|| batch.write())),
            }
        }
    })
}

/// The runtime's tasks run on this thread for as long as this lasts.
async fn stand_in(journal: &Journal, batch: &Batch, writing: &StallTimer) {
    while writing.elapsed() > STANDBY_AFTER {
        if let Some(why) = journal.fault() {
            batch.refuse_waiting(&why);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
