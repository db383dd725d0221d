//! Starts the sidecar when a hook first needs it.
//!
//! The hook runs a starter, which runs the sidecar and exits. So the sidecar is in a session of its own, and is no
//! descendant of a hook that its agent may kill.

use std::{
    fs::{self, DirBuilder, File},
    io::{Read, Seek, SeekFrom},
    os::unix::{fs::DirBuilderExt, net::UnixStream},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{sleep, timeout};

use crate::system::{process::own_binary, state_dir::StateDir};

pub const SUBCOMMAND: &str = "start-sidecar";
/// This is less than the hook's own margin, so that the reason is this one's.
const PATIENCE: Duration = Duration::from_secs(8);
const POLL_EVERY: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Launch {
    pub policy: PathBuf,
    pub state_dir: PathBuf,
    pub socket: PathBuf,
}

impl Launch {
    /// Runs the starter, and returns once a sidecar listens.
    pub async fn run(&self) -> Result<()> {
        let mut starter = own_binary()?;
        starter.args(["hook", SUBCOMMAND]).current_dir("/").stdin(Stdio::null());
        for path in [&self.policy, &self.state_dir, &self.socket] {
            starter.arg(std::path::absolute(path)?);
        }
        let output = starter.output().await.context("cannot start the sidecar")?;
        let why = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "cannot start the sidecar: {}", why.trim().trim_start_matches("error: "));
        Ok(())
    }

    /// The starter's work. Starters take turns, so that all but the first find the sidecar running.
    pub async fn start(&self) -> Result<()> {
        rustix::process::setsid()?;
        let folder = self.state_dir.display();
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.state_dir);
        let turn = created.and_then(|()| File::create(self.state_dir.join("start.lock")));
        let turn = turn.with_context(|| format!("cannot write to the state folder {folder}"))?;
        turn.lock()?;
        let log = self.state_dir.join("sidecar.log");
        let late = || format!("it was not ready in {} s; see {}", PATIENCE.as_secs(), log.display());
        timeout(PATIENCE, self.start_unless_running(&log)).await.ok().with_context(late)?
    }

    async fn start_unless_running(&self, log: &Path) -> Result<()> {
        // A sidecar that is starting or stopping holds the state folder, and has no socket.
        let state_lock = StateDir(self.state_dir.clone()).lock();
        loop {
            if UnixStream::connect(&self.socket).is_ok() {
                return Ok(());
            }
            if File::create(&state_lock)?.try_lock().is_ok() {
                break;
            }
            sleep(POLL_EVERY).await;
        }
        let writer = File::options().create(true).append(true).open(log)?;
        let mut reader = File::open(log)?;
        reader.seek(SeekFrom::End(0))?;
        let mut serve = own_binary()?;
        // Hooks use the socket, and `sayso console` asks for the port. Any free ports will do.
        serve.args(["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        serve
            .arg("--policy")
            .arg(&self.policy)
            .arg("--state-dir")
            .arg(&self.state_dir)
            .arg("--socket")
            .arg(&self.socket);
        let mut sidecar = serve.stdin(Stdio::null()).stdout(Stdio::null()).stderr(writer).spawn()?;
        let pid_file = self.state_dir.join("sidecar.pid");
        fs::write(&pid_file, format!("{}\n", sidecar.id().unwrap_or_default()))?;

        let mut logged = Vec::new();
        loop {
            let ended = sidecar.try_wait()?;
            reader.read_to_end(&mut logged)?;
            let text = String::from_utf8_lossy(&logged);
            if let Some(status) = ended {
                fs::remove_file(pid_file)?;
                match text.split_once("error: ") {
                    Some((_, why)) => bail!("{}", why.trim()),
                    None => bail!("it ended with {status}; see {}", log.display()),
                }
            }
            if text.contains(r#""message":"ready""#) {
                return Ok(());
            }
            sleep(POLL_EVERY).await;
        }
    }
}
