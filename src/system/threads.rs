//! Threads that the sidecar cannot do without.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    process, thread,
};

/// If it panics the process ends, to be restarted, rather than pass for ready without it.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let work = move || catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| process::exit(2));
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}
