//! Runs the one thread that serves requests, which also writes their events whenever a batch is waiting.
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
                    runtime.block_on(serve_while_stalled(journal, batch, writing));
                }
            }
        })?;
        let mut written = None;
        loop {
            let outcome = runtime.block_on(async {
                // The callers are told in here, because waking a task from outside the runtime costs a system call.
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

/// Keeps the standby thread in the runtime, and so serving requests, until the stuck write returns.
async fn serve_while_stalled(journal: &Journal, batch: &Batch, writing: &StallTimer) {
    while writing.elapsed() > STANDBY_AFTER {
        if let Some(why) = journal.fault() {
            batch.refuse_waiting(&why);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
