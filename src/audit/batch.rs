//! Lets the checks that arrive together share one write, because a write costs more than deciding a check.
//!
//! A check only queues its event and waits. The owner of the batch calls `write`, so a disk that hangs blocks that one
//! caller and none of the checks' tasks.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};

use super::{Event, Journal, chain::Unsealed};

type Outcome = Arc<SetOnce<Result<(), String>>>;

pub struct Batch {
    journal: Arc<Journal>,
    state: Mutex<State>,
    filled: Notify,
}

#[derive(Default)]
struct State {
    events: Unsealed,
    /// The last write's buffer, which is empty, for the next write to leave in the place of `events`.
    spare: Unsealed,
    /// The outcome of the write that `events` are waiting for.
    next: Outcome,
    /// The outcome of the write in progress.
    current: Outcome,
}

/// A finished write. The checks that were in it keep waiting until `tell_callers` is called.
pub struct Written(Outcome, io::Result<()>);

impl Written {
    pub fn tell_callers(self) {
        self.0.set(self.1.map_err(|error| error.to_string())).ok();
    }
}

impl Batch {
    pub fn new(journal: Arc<Journal>) -> Self {
        Self { journal, state: Mutex::default(), filled: Notify::new() }
    }

    /// The future is ready once the event has reached the operating system.
    pub fn append(&self, event: &Event) -> io::Result<impl Future<Output = io::Result<()>> + use<>> {
        self.journal.fault().map_or(Ok(()), |why| Err(io::Error::other(why)))?;
        let mut state = self.state.lock();
        let is_first = state.events.is_empty();
        state.events.push(event)?;
        if is_first {
            self.filled.notify_one();
        }
        let outcome = state.next.clone();
        Ok(async move { outcome.wait().await.clone().map_err(io::Error::other) })
    }

    /// Waits until there is something to write.
    pub async fn filled(&self) {
        self.filled.notified().await;
    }

    /// Writes the queued events. It blocks for as long as the disk takes.
    pub fn write(&self) -> Written {
        let mut state = self.state.lock();
        let spare = std::mem::take(&mut state.spare);
        let mut events = std::mem::replace(&mut state.events, spare);
        let outcome = std::mem::take(&mut state.next);
        state.current = outcome.clone();
        drop(state);
        let appended = self.journal.append_groups(&events);
        events.clear();
        self.state.lock().spare = events;
        Written(outcome, appended)
    }

    /// Fails the callers whose events are in a stuck write, or are queued behind it.
    pub fn refuse_waiting(&self, why: &str) {
        let mut state = self.state.lock();
        state.events.clear();
        for outcome in [state.current.clone(), std::mem::take(&mut state.next)] {
            outcome.set(Err(why.to_owned())).ok();
        }
    }

    /// Writes batches from a task. A hung disk would block the runtime, so this is not for a serving sidecar.
    pub async fn write_inline(self: Arc<Self>) {
        loop {
            self.filled().await;
            self.write().tell_callers();
        }
    }
}
