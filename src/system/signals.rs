//! The signals that ask a command to stop.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Returns a future that ends at SIGTERM or SIGINT. Both are caught from this call on, even before it is polled.
pub fn shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
