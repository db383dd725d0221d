//! Lets the checks that arrive together share one write, which costs more than the rest of their decisions.

use std::{
    future::poll_fn,
    io,
    sync::{Arc, OnceLock},
    task::Poll,
};

use parking_lot::Mutex;

use super::{Event, Journal, chain::Unsealed};

#[derive(Default)]
pub struct Batch(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    events: Vec<Unsealed>,
    outcome: Arc<OnceLock<Result<(), String>>>,
}

impl Batch {
    /// The future is ready once the event has reached the operating system. It never waits for company, but only
    /// lets the tasks that are ready take their turn first.
    pub fn append<'a>(
        &'a self,
        journal: &'a Journal,
        event: &Event,
    ) -> io::Result<impl Future<Output = io::Result<()>> + use<'a>> {
        let event = Unsealed::new(event)?;
        let mut waiting = self.0.lock();
        waiting.events.push(event);
        let (outcome, mut has_yielded) = (waiting.outcome.clone(), false);
        // tokio's own `yield_now` would also cost a system call.
        Ok(poll_fn(move |context| {
            if !std::mem::replace(&mut has_yielded, true) {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            let mut waiting = self.0.lock();
            let written = outcome.get_or_init(|| {
                let written = journal.append_apart(&waiting.events);
                waiting.events.clear();
                waiting.outcome = Arc::default();
                written.map_err(|error| error.to_string())
            });
            Poll::Ready(written.clone().map_err(io::Error::other))
        }))
    }
}
