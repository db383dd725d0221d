//! Child processes that run this same binary.

use std::{env, io};

use rustix::process::Pid;
use tokio::process::{Child, Command};

/// Returns a command that runs this binary without the `SAYSO_*` variables, which point at the user's sidecar.
pub fn own_binary() -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SAYSO_")) {
        command.env_remove(name);
    }
    Ok(command)
}

/// Returns `None` once the child has been waited for.
pub fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}
