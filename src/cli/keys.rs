//! `sayso keys show` and `rotate`, offline, on the signing key's file.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{
    Exit,
    display::{escape, output},
};
use crate::{
    identity::{PublicKey, SigningKey},
    system::state_dir::StateDirArg,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the public key as a JWKS, to keep away from the sidecar
    Show(Args),
    /// Write a new signing key, and print its public key. A running sidecar takes it up within a second
    Rotate(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The key's file [default: signing.key in the state folder]
    #[arg(long, env = "SAYSO_SIGNING_KEY", value_name = "FILE")]
    signing_key: Option<PathBuf>,
    #[command(flatten)]
    state: StateDirArg,
}

pub fn run(command: Command) -> Result<Exit> {
    let (Command::Show(args) | Command::Rotate(args)) = &command;
    let path = args.signing_key.clone().map_or_else(|| args.state.resolve().map(|state| state.signing_key()), Ok)?;
    let read = || SigningKey::read(&path).with_context(|| format!("cannot use the signing key {}", path.display()));
    if let Command::Rotate(_) = command {
        // A mistyped path must not overwrite some other file.
        let existed = path.exists();
        if existed {
            read().context("will not replace a file that is no signing key; remove it first")?;
        }
        SigningKey::generate(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let did = if existed { "Replaced the key in" } else { "There was no key to replace. Created" };
        output::note(&format!("{did} {}", escape::text(&path.to_string_lossy())));
    }
    output::print_json(&PublicKey::jwks(&[read()?.public])).map(|()| Exit::Ok)
}
