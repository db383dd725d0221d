//! `sayso policy check`

use std::path::PathBuf;

use serde_json::json;

use super::Exit;
use crate::{
    call::Level,
    policy::{Policy, Sources},
};

#[derive(clap::Args)]
pub struct Args {
    /// The policy
    #[arg(env = "SAYSO_POLICY")]
    file: PathBuf,
}

pub fn run(args: Args, json: bool) -> anyhow::Result<Exit> {
    match Policy::load(&args.file, &mut Sources::default()) {
        Ok(policy) => {
            let [read, confirm, destructive] =
                [Level::Read, Level::Confirm, Level::Destructive].map(|level| policy.catalog.count(level));
            let (version, autonomy, rules) = (&policy.version, policy.autonomy, policy.rules.count());
            if json {
                let tools = json!({"read": read, "confirm": confirm, "destructive": destructive});
                let found = json!({"ok": true, "policy_version": version, "autonomy": autonomy, "tools": tools, "rules": rules});
                println!("{found}");
            } else {
                println!(
                    "ok: autonomy {autonomy}; {read} read, {confirm} confirm and {destructive} destructive tools; {rules} rules (version {version})"
                );
            }
            Ok(Exit::Ok)
        }
        Err(error) => {
            if json {
                let mistake = &error.mistake;
                let found = json!({"ok": false, "file": error.file.to_string_lossy(), "line": mistake.line, "key": mistake.key, "problem": mistake.problem});
                println!("{found}");
            } else {
                eprintln!("{error}");
            }
            Ok(Exit::Refused)
        }
    }
}
