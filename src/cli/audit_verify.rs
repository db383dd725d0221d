//! `sayso audit verify`

use anyhow::Context;
use serde_json::json;

use super::Exit;
use crate::{
    audit::{self, JournalError},
    state_dir::StateDirArg,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    state: StateDirArg,
}

pub fn run(args: Args, json: bool) -> anyhow::Result<Exit> {
    let dir = args.state.resolve()?.audit();
    let report = match audit::verify(&dir) {
        Err(damage @ JournalError::Damaged { .. }) => {
            if json {
                println!("{}", json!({"ok": false, "problem": damage.to_string()}));
            } else {
                eprintln!("damaged: {damage}");
            }
            return Ok(Exit::Refused);
        }
        other => other.with_context(|| format!("cannot verify {}", dir.display()))?,
    };
    if json {
        let mut found = json!(report);
        found["ok"] = true.into();
        println!("{found}");
        return Ok(Exit::Ok);
    }
    println!("ok: {} events in an unbroken chain, ending at {}", report.events, report.last_hash);
    if report.first_sequence > 1 {
        println!("the events before {} are no longer kept", report.first_sequence);
    }
    if report.thinned_checks > 0 {
        println!("{} checks that changed nothing are no longer kept", report.thinned_checks);
    }
    if report.torn_end {
        println!("the last line is incomplete: it is being written, or the next start will cut it");
    }
    Ok(Exit::Ok)
}
