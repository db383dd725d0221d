//! `sayso audit verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use sayso_core::{
    jwt::{JWKS_LIMIT, KeySet},
    text::read_text,
};
use serde_json::json;

use super::{
    Exit, Refusal,
    display::{self, GOOD, output, paint},
    store_arg::StoreArg,
};
use crate::{
    audit::{self, FleetReport, FleetVerifier, JournalError, Report, Trust},
    proto::timestamp,
    store::postgres::{Target, read_bundles},
    system::{clock, state_dir::StateDirArg},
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
    #[command(flatten)]
    store: StoreArg,
}

pub fn run(args: Args, json: bool) -> Result<Exit> {
    let trust = args.trust()?;
    let working = display::progress("verifying");
    let outcome = match args.store.target()? {
        Some(target) => database(target, trust.as_ref()).map(|report| (json!(report), describe_fleet(&report))),
        None => {
            journal(&args.state.resolve()?.audit(), trust.as_ref()).map(|report| (json!(report), describe(&report)))
        }
    };
    drop(working);
    match outcome {
        Ok((mut found, _)) if json => {
            found["ok"] = true.into();
            output::print_json(&found).map(|()| Exit::Ok)
        }
        Ok((_, text)) => output::print(&text).map(|()| Exit::Ok),
        Err(damage) if json && damage.is::<Refusal>() => {
            output::print_json(&json!({"ok": false, "problem": damage.to_string()})).map(|()| Exit::Refused)
        }
        Err(error) => Err(error),
    }
}

fn journal(dir: &Path, trust: Option<&Trust>) -> Result<Report> {
    match audit::verify(dir, trust, clock::now()) {
        Err(damage @ (JournalError::Damaged { .. } | JournalError::Untrusted(_))) => {
            Err(Refusal::new(damage.to_string()).into())
        }
        other => other.with_context(|| format!("cannot verify {}", dir.display())),
    }
}

fn database(target: Target, trust: Option<&Trust>) -> Result<FleetReport> {
    let mut verifier = FleetVerifier::new(trust);
    read_bundles(target, |page| anyhow::Ok(verifier.add_page(page).map_err(Refusal::new)?))?;
    Ok(verifier.finish().map_err(Refusal::new)?)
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
            // Searching for JWTs lets the file hold events as JSON, lines of a journal, or bare signatures.
            let text = read(path, CHECKPOINTS_LIMIT)?;
            let jwt = Regex::new(r"eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+")?;
            ensure!(jwt.is_match(&text), "{} holds no signed checkpoint", path.display());
            for signature in jwt.find_iter(&text) {
                trust.keep(signature.as_str()).map_err(|why| anyhow!("a checkpoint in {} {why}", path.display()))?;
            }
        }
        Ok(Some(trust))
    }
}

fn describe(report: &Report) -> String {
    let ok = paint(GOOD, "ok:");
    let last = report.last_sequence;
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
        let first = report.first_sequence;
        let time = display::time(Some(timestamp(report.first_time)));
        gaps.push(format!(
            "the events before {first} ({time}), which are no longer kept: see that audit.keep_for explains it"
        ));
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

fn describe_fleet(report: &FleetReport) -> String {
    let FleetReport { chains, events, expired, thinned_checks, signed, kept_found, kept_absent } = *report;
    let gaps = [
        (!signed, "an audit that was rewritten and chained again: pass --public-key".into()),
        (signed && kept_found == 0, "a cut end: pass --checkpoint".into()),
        (kept_found > 0, "a cut after each chain's newest kept checkpoint".into()),
        (kept_absent > 0, format!("{kept_absent} kept checkpoints, whose whole chains have expired or were removed")),
        (expired > 0, format!("{expired} older events, which are no longer kept")),
        (thinned_checks > 0, format!("{thinned_checks} checks that changed nothing, which are no longer kept")),
        (true, "whatever the sidecars have not shipped".into()),
    ];
    let headline = format!(
        "{} {events} events in {chains} unbroken chains{}",
        paint(GOOD, "ok:"),
        if signed { ", all signed" } else { "" }
    );
    let gaps =
        gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap): (_, String)| format!("not covered: {gap}"));
    [headline].into_iter().chain(gaps).collect::<Vec<_>>().join("\n")
}
