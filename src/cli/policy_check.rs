//! `sayso policy check` and `show`

use std::path::PathBuf;

use sayso_core::{
    call::Level,
    policy::{Policy, Sources, merged},
};
use serde_json::json;

use super::{
    Exit, Refusal,
    display::{GOOD, output, paint},
};

#[derive(clap::Args)]
pub struct Args {
    /// The policy
    #[arg(env = "SAYSO_POLICY", default_value = "policy.yaml")]
    file: PathBuf,
}

pub fn show(args: Args) -> anyhow::Result<Exit> {
    let text = Policy::load(&args.file, &mut Sources::default()).and_then(|_| merged(&args.file));
    output::print(text.map_err(|error| Refusal::new(error.to_string()))?.trim_end()).map(|()| Exit::Ok)
}

pub fn run(args: Args, json: bool) -> anyhow::Result<Exit> {
    let policy = match Policy::load(&args.file, &mut Sources::default()) {
        Ok(policy) => policy,
        Err(error) if json => {
            let file = error.file.to_string_lossy();
            let mistake = &error.mistake;
            let line = mistake.line;
            let key = &mistake.key;
            let problem = &mistake.problem;
            output::print_json(&json!({"ok": false, "file": file, "line": line, "key": key, "problem": problem}))?;
            return Ok(Exit::Refused);
        }
        Err(error) => return Err(Refusal::new(error.to_string()).into()),
    };
    let [read, confirm, destructive] =
        [Level::Read, Level::Confirm, Level::Destructive].map(|level| policy.catalog.count(level));
    let version = &policy.version;
    let autonomy = policy.autonomy;
    let rules = policy.rules.all().len();
    if json {
        let tools = json!({"read": read, "confirm": confirm, "destructive": destructive});
        output::print_json(
            &json!({"ok": true, "policy_version": version, "autonomy": autonomy, "tools": tools, "rules": rules}),
        )?;
    } else {
        let tools = format!("{read} read, {confirm} confirm, {destructive} destructive");
        let ok = paint(GOOD, "ok:");
        output::print(&format!("{ok} version {version}; autonomy {autonomy}; tools: {tools}; rules: {rules}"))?;
    }
    Ok(Exit::Ok)
}
