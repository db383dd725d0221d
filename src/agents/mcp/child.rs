//! A server that is a child process, on stdio.

use std::{env, ffi::OsString, os::unix::process::CommandExt, process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, Command},
    time::timeout,
};

use super::{
    lines::{self, Line, Lines},
    message::{INTERNAL_ERROR, Refusal, id_of},
    upstream::{Ends, MOST_FROM_SERVER},
};

/// The hidden subcommand that runs `tether`.
pub const TETHER: &str = "tether";
/// To end after its input has, and then after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// Becomes the server, having arranged to die with the proxy even if that is killed outright.
pub fn tether(words: &[OsString]) -> anyhow::Error {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).ok();
    let Some((program, arguments)) = words.split_first() else { return anyhow!("there is no command") };
    anyhow!("cannot start {}: {}", program.display(), std::process::Command::new(program).args(arguments).exec())
}

/// The server's process group. Launchers such as `npx` leave the real server a level down.
struct Group(Pid);

impl Group {
    /// A member that kills the group once its input closes, as it does however the proxy ends.
    /// Where there is no shell, the tether still ends the first process.
    fn watchdog(&self) -> Option<Child> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", "trap '' TERM; read -r _; kill -s KILL 0"])
            .env_clear()
            .process_group(self.0.as_raw_nonzero().get());
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        kill_process_group(self.0, Signal::KILL).ok();
    }
}

pub fn start(words: &[OsString], mut ends: Ends) -> Result<impl Future<Output = Result<()>> + use<>> {
    let mut command = Command::new(env::current_exe()?);
    command.args([TETHER, "--"]).args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SAYSO_")) {
        command.env_remove(name);
    }
    let mut child = command.spawn().context("cannot start the server")?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the server has no id")?);
    let watchdog = group.watchdog();

    let inbound = ends.inbound.clone();
    let closing = ends.closing.clone();
    let reader = tokio::spawn(async move {
        let mut lines = Lines::new(output, MOST_FROM_SERVER);
        while let Some(line) = lines.next().await {
            let line = match line {
                Line::Whole(bytes) => String::from_utf8(bytes).unwrap_or_default(),
                Line::TooLong(start) => Refusal {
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
        while let Some(next) = ends.next().await
            && lines::write(&mut input, next.line).await.is_ok()
        {}
    });
    Ok(async move {
        let status = tokio::select! {
            status = child.wait() => Some(status?),
            () = closing.cancelled() => None,
        };
        if timeout(GRACE, child.wait()).await.is_err() {
            kill_process_group(group.0, Signal::TERM).ok();
            timeout(GRACE, child.wait()).await.ok();
        }
        drop((group, watchdog));
        writer.abort();
        timeout(GRACE, reader).await.ok();
        ensure!(status.is_none_or(|status| status.success()), "the server ended with {}", status.unwrap_or_default());
        Ok(())
    })
}
