//! The demo's own sidecar: this binary's `serve`, as a child, in a temporary folder.

use std::{
    env,
    fs::{self, File},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Signal, kill_process};
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep, timeout},
};

use crate::{
    client::{Address, Client, ConnectOptions, Credential},
    system::{process, state_dir::StateDir},
};

/// How long the sidecar may take to start, or to stop.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Leaves room for the rest of the socket's path, which has about 100 bytes in all.
const MAX_TEMP_DIR_BYTES: usize = 60;
const LOG: &str = "sidecar.log";

pub struct Sidecar {
    child: Child,
    state: StateDir,
    folder: TempDir,
}

impl Sidecar {
    pub fn start(policy: &str) -> Result<Self> {
        let parent =
            Some(env::temp_dir()).filter(|path| path.is_absolute() && path.as_os_str().len() <= MAX_TEMP_DIR_BYTES);
        let folder = TempDir::with_prefix_in("sayso-demo-", parent.unwrap_or_else(|| "/tmp".into()))
            .context("cannot make a temporary folder: set TMPDIR to one that this user can write to")?;
        let policy_file = folder.path().join("policy.yaml");
        let state = StateDir(folder.path().join("state"));
        fs::write(&policy_file, policy).context("cannot write the demo's policy")?;
        let log = File::create(folder.path().join(LOG)).context("cannot create the sidecar's log")?;

        let mut serve = sayso()?;
        serve.args(["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        serve.arg("--policy").arg(policy_file).arg("--state-dir").arg(&state.0);
        let child = serve.stdout(log.try_clone()?).stderr(log).spawn().context("cannot start the sidecar")?;
        Ok(Self { child, state, folder })
    }

    /// Waits for the sidecar to listen.
    pub async fn connect(&mut self, credential: Credential) -> Result<Client> {
        let token_file = (credential != Credential::Agent).then(|| self.state.tokens().join(credential.file_name()));
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let options = ConnectOptions {
                address: Address::Socket(self.state.socket()),
                tls: None,
                token_file: token_file.clone(),
                credential,
            };
            match Client::connect(options).await {
                Ok(client) => return Ok(client),
                Err(_) if self.child.try_wait()?.is_some() => {
                    bail!("the sidecar did not start: {}", self.last_log_line())
                }
                Err(error) if Instant::now() > deadline => return Err(error),
                Err(_) => sleep(Duration::from_millis(20)).await,
            }
        }
    }

    /// Stops the sidecar cleanly, then returns what `sayso audit verify` says of its journal.
    pub async fn stop_and_verify(&mut self, json: bool) -> Result<String> {
        if let Some(pid) = process::pid(&self.child) {
            kill_process(pid, Signal::TERM)?;
        }
        let status = timeout(TIMEOUT, self.child.wait()).await.context("the sidecar did not stop")??;
        ensure!(status.success(), "the sidecar ended with {status}: {}", self.last_log_line());

        let keys = sayso()?.args(["keys", "show", "--state-dir"]).arg(&self.state.0).output().await?;
        let key_file = self.folder.path().join("keys.json");
        fs::write(&key_file, keys.stdout).context("cannot save the demo's public key")?;
        let mut verify = sayso()?;
        verify.args(["audit", "verify"]).args(json.then_some("--json")).arg("--state-dir").arg(&self.state.0);
        verify.arg("--public-key").arg(key_file);
        let output = verify.output().await.context("cannot run `sayso audit verify`")?;
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
        ensure!(output.status.success(), "the audit log does not verify: {report}");
        Ok(report)
    }

    pub async fn remove(mut self) -> Result<()> {
        // The child goes first, or it could write to the folder while that is being removed.
        if self.child.try_wait()?.is_none() {
            self.child.kill().await?;
        }
        self.folder.close().context("cannot remove the demo's folder")
    }

    fn last_log_line(&self) -> String {
        let log = fs::read_to_string(self.folder.path().join(LOG)).unwrap_or_default();
        log.lines().last().unwrap_or("its log is empty").to_owned()
    }
}

/// This binary, without the settings that would point it at the user's real sidecar.
fn sayso() -> Result<Command> {
    let mut command = process::own_binary().context("cannot find the sayso binary")?;

    command.env("NO_COLOR", "1").stdin(Stdio::null()).kill_on_drop(true);
    Ok(command)
}
