//! Threads that the sidecar cannot do without.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    process, thread,
};

/// Starts a thread whose panic ends the process. A restart is better than a sidecar that looks ready without it.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let work = move || catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| process::exit(2));
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}
