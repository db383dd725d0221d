//! A server that is a child process, on stdio.

use std::{ffi::OsString, os::unix::process::CommandExt, process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, Command},
    time::timeout,
};

use super::{
    lines::{self, Line, Lines},
    message::{ErrorResponse, INTERNAL_ERROR, id_of},
    transport::{Channels, MAX_SERVER_MESSAGE_BYTES},
};
use crate::system::process;

/// The hidden subcommand that runs [`exec_server`].
pub const EXEC_SERVER_SUBCOMMAND: &str = "tether";
/// How long the server gets to exit after its input closes, and again after SIGTERM.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// Replaces this process with the server, after asking the kernel to kill it if the proxy dies. It returns only on
/// failure.
pub fn exec_server(words: &[OsString]) -> anyhow::Error {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).ok();
    let Some((program, arguments)) = words.split_first() else { return anyhow!("there is no command") };
    anyhow!("cannot start {}: {}", program.display(), std::process::Command::new(program).args(arguments).exec())
}

/// The server's process group. Launchers such as `npx` leave the real server a level down.
struct ProcessGroup(Pid);

impl ProcessGroup {
    /// Starts a shell in the group that kills the group when its input closes, which happens however the proxy ends.
    /// Without a shell, the signal that [`exec_server`] asked for still ends the first process.
    fn watchdog(&self) -> Option<Child> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", "trap '' TERM; read -r _; kill -s KILL 0"])
            .env_clear()
            .process_group(self.0.as_raw_nonzero().get());
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        kill_process_group(self.0, Signal::KILL).ok();
    }
}

pub fn start(words: &[OsString], mut channels: Channels) -> Result<impl Future<Output = Result<()>> + use<>> {
    let mut command = process::own_binary()?;
    command
        .args([EXEC_SERVER_SUBCOMMAND, "--"])
        .args(words)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0);

    let mut child = command.spawn().context("cannot start the server")?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
    let group = ProcessGroup(process::pid(&child).context("the server has no id")?);
    let watchdog = group.watchdog();

    let inbound = channels.inbound.clone();
    let closing = channels.closing.clone();
    let reader = tokio::spawn(async move {
        let mut lines = Lines::new(output, MAX_SERVER_MESSAGE_BYTES);
        while let Some(line) = lines.next().await {
            let line = match line {
                Line::Whole(bytes) => String::from_utf8(bytes).unwrap_or_default(),
                Line::TooLong(start) => ErrorResponse {
                    id: id_of(&start),
                    code: INTERNAL_ERROR,
                    why: "the server's message is over the limit of 64 MiB".into(),
                }
                .line(),
            };
            inbound.send(line).await.ok();
        }
    });
    let writer = tokio::spawn(async move {
        while let Some(next) = channels.next().await
            && lines::write(&mut input, next.line).await.is_ok()
        {}
    });
    Ok(async move {
        let status = tokio::select! {
            status = child.wait() => Some(status?),
            () = closing.cancelled() => None,
        };
        if timeout(GRACE_PERIOD, child.wait()).await.is_err() {
            kill_process_group(group.0, Signal::TERM).ok();
            timeout(GRACE_PERIOD, child.wait()).await.ok();
        }
        drop((group, watchdog));
        writer.abort();
        timeout(GRACE_PERIOD, reader).await.ok();
        ensure!(status.is_none_or(|status| status.success()), "the server ended with {}", status.unwrap_or_default());
        Ok(())
    })
}
