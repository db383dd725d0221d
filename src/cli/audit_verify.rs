//! `sayso audit verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use serde_json::json;

use super::{
    Exit, Refusal,
    display::{GOOD, output, paint},
};
use crate::{
    audit::{self, JournalError, Report, Trust},
    clock,
    jwt::{JWKS_LIMIT, KeySet},
    parsed::read_text,
    state_dir::StateDirArg,
};

const CHECKPOINTS_LIMIT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Also check the signatures, by this JWKS from `sayso keys show` or /.well-known/jwks.json. May be repeated
    #[arg(long, value_name = "FILE")]
    public_key: Vec<PathBuf>,
    /// Also check that nothing was cut, by checkpoints saved from `sayso audit tail --kind checkpoint --json`
    #[arg(long, value_name = "FILE", requires = "public_key")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    state: StateDirArg,
}

pub fn run(args: Args, json: bool) -> Result<Exit> {
    let (dir, trust) = (args.state.resolve()?.audit(), args.trust()?);
    let report = match audit::verify(&dir, trust.as_ref(), clock::now()) {
        Err(damage @ (JournalError::Damaged { .. } | JournalError::Untrusted(_))) => {
            if !json {
                return Err(Refusal::new(damage.to_string()).into());
            }
            return output::print_json(&json!({"ok": false, "problem": damage.to_string()})).map(|()| Exit::Refused);
        }
        other => other.with_context(|| format!("cannot verify {}", dir.display()))?,
    };
    if json {
        let mut found = json!(report);
        found["ok"] = true.into();
        return output::print_json(&found).map(|()| Exit::Ok);
    }
    output::print(&describe(&report)).map(|()| Exit::Ok)
}

impl Args {
    fn trust(&self) -> Result<Option<Trust>> {
        let read =
            |path: &Path, limit| read_text(path, limit).with_context(|| format!("cannot read {}", path.display()));
        let keys = |path: &PathBuf| {
            KeySet::from_jwks(&read(path, JWKS_LIMIT)?).map_err(|why| anyhow!("{}: {why}", path.display()))
        };
        let sets = self.public_key.iter().map(keys).collect::<Result<Vec<_>>>()?;
        let Some(mut trust) = sets.into_iter().reduce(KeySet::join).map(Trust::new) else { return Ok(None) };
        if let Some(path) = &self.checkpoint {
            // So the file may hold events as JSON, lines of a journal, or bare signatures.
            let (text, jwt) = (read(path, CHECKPOINTS_LIMIT)?, Regex::new(r"eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+")?);
            ensure!(jwt.is_match(&text), "{} holds no signed checkpoint", path.display());
            for signature in jwt.find_iter(&text) {
                trust.keep(signature.as_str()).map_err(|why| anyhow!("a checkpoint in {} {why}", path.display()))?;
            }
        }
        Ok(Some(trust))
    }
}

fn describe(report: &Report) -> String {
    let (ok, last) = (paint(GOOD, "ok:"), report.last_sequence);
    let mut lines = vec![format!("{ok} {} events in an unbroken chain, ending at {}", report.events, report.last_hash)];
    lines.extend(report.signed_through.map(|signed| format!("signed through event {signed}")));
    let mut gaps = Vec::new();
    match (report.signed_through, report.complete_through) {
        (None, _) => gaps.push("a journal that was rewritten and chained again: pass --public-key".into()),
        (_, None) => gaps.push("a cut end: pass --checkpoint, with one that retention has not yet passed".into()),
        (_, Some(kept)) => gaps.push(format!("a cut after event {kept}, the newest kept checkpoint")),
    }
    if let Some(signed) = report.signed_through.filter(|signed| *signed < last) {
        gaps.push(format!("events {} to {last}, which are not signed yet", signed + 1));
    }
    if report.first_sequence > 1 {
        gaps.push(format!("the events before {}, which are no longer kept", report.first_sequence));
    }
    if report.thinned_checks > 0 {
        gaps.push(format!("{} checks that changed nothing, which are no longer kept", report.thinned_checks));
    }
    if report.torn_end {
        gaps.push("the last line, which is incomplete: it is being written, or the next start will cut it".into());
    }
    lines.extend(gaps.iter().map(|gap| format!("not covered: {gap}")));
    lines.join("\n")
}
