//! Notices that nobody waits for a held call any more. An approval that stayed open could let the call through later.

use std::{
    env,
    future::pending,
    io,
    os::{fd::AsFd, unix::process::parent_id},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    io::Interest,
    net::unix::pipe::Sender,
    process::{Child, Command},
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};

use crate::{client::Client, proto::CancelApprovalRequest};

const POLL_EVERY: Duration = Duration::from_millis(200);

pub struct Interrupts {
    signals: [Signal; 3],
    parent: u32,
    /// Codex interrupts with SIGKILL. This process outlives that, and withdraws the approval when its input closes.
    /// Dropping it kills it.
    watcher: Child,
}

impl Interrupts {
    pub fn watch(approval_id: &str) -> Result<Self> {
        let signals =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
        let mut watcher = Command::new(env::current_exe()?);
        watcher.args(env::args_os().skip(1)).args(["--withdraw", approval_id]).process_group(0);
        watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watcher = watcher.spawn().context("cannot start the process that watches for an interrupt")?;
        Ok(Self { signals, parent: parent_id(), watcher })
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.signals;
        let parent = self.parent;
        let orphaned = async {
            while parent_id() == parent {
                sleep(POLL_EVERY).await;
            }
        };
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
            () = orphaned => {}
            () = output_closed() => {}
        }
    }
}

impl Drop for Interrupts {
    /// The watcher is killed before its input closes, which it would take for an interrupt.
    fn drop(&mut self) {
        self.watcher.start_kill().ok();
    }
}

/// Copilot CLI sends no signal, and the shell between it and the hook lives on. Only the pipe shows that it has gone.
async fn output_closed() {
    // Nothing is written through this copy, so it may be a socket, and need not be made non-blocking.
    if let Ok(stdout) = io::stdout().as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd_unchecked) {
        while let Ok(state) = stdout.ready(Interest::WRITABLE).await {
            if state.is_write_closed() {
                return;
            }
            sleep(POLL_EVERY).await;
        }
    }
    pending().await
}

pub async fn withdraw(sidecar: &Client, approval_id: &str) -> Result<()> {
    let request = CancelApprovalRequest { approval_id: approval_id.to_owned() };
    sidecar.call(sidecar.approvals().cancel_approval(request)).await?;
    Ok(())
}
