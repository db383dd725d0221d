//! `sayso audit verify`

use anyhow::Context;
use serde_json::json;

use super::{
    Exit, Refusal,
    display::{GOOD, output, paint},
};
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
        Err(damage @ JournalError::Damaged { .. }) if json => {
            output::print_json(&json!({"ok": false, "problem": damage.to_string()}))?;
            return Ok(Exit::Refused);
        }
        Err(damage @ JournalError::Damaged { .. }) => return Err(Refusal::new(damage.to_string()).into()),
        other => other.with_context(|| format!("cannot verify {}", dir.display()))?,
    };
    if json {
        let mut found = json!(report);
        found["ok"] = true.into();
        return output::print_json(&found).map(|()| Exit::Ok);
    }
    let ok = paint(GOOD, "ok:");
    let mut lines = vec![format!("{ok} {} events in an unbroken chain, ending at {}", report.events, report.last_hash)];
    if report.first_sequence > 1 {
        lines.push(format!("the events before {} are no longer kept", report.first_sequence));
    }
    if report.thinned_checks > 0 {
        lines.push(format!("{} checks that changed nothing are no longer kept", report.thinned_checks));
    }
    if report.torn_end {
        lines.push("the last line is incomplete: it is being written, or the next start will cut it".into());
    }
    output::print(&lines.join("\n")).map(|()| Exit::Ok)
}
