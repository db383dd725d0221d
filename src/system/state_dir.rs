//! Where things are in a sidecar's state folder.

use std::{env, path::PathBuf};

#[derive(Clone, Debug, clap::Args)]
pub struct StateDirArg {
    /// The sidecar's state folder [default: $XDG_STATE_HOME/sayso, or ~/.local/state/sayso]
    #[arg(long, env = "SAYSO_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

impl StateDirArg {
    pub fn resolve(&self) -> anyhow::Result<StateDir> {
        let xdg = || env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let default = || Some(xdg().or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("sayso"));
        let path = self.state_dir.clone().or_else(default);
        path.map(StateDir).ok_or_else(|| anyhow::anyhow!("this user has no home folder: pass --state-dir"))
    }
}

#[derive(Clone, Debug)]
pub struct StateDir(pub PathBuf);

impl StateDir {
    pub fn audit(&self) -> PathBuf {
        self.0.join("audit")
    }

    pub fn store(&self) -> PathBuf {
        self.0.join("store")
    }

    pub fn clock(&self) -> PathBuf {
        self.0.join("clock")
    }

    pub fn tokens(&self) -> PathBuf {
        self.0.join("tokens")
    }

    pub fn signing_key(&self) -> PathBuf {
        self.0.join("signing.key")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("sayso.sock")
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }
}
