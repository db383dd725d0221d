//! Reports how a call ended. The hook before a tool and the hook after it are two processes, so the first leaves the
//! decision's id in a file for the second.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use sayso_core::digest::{sha256, sha256_of_parts};
use serde_json::Value;

use super::Call;
use crate::{
    client::escape::truncate,
    proto::{CheckToolResponse, ReportResultRequest},
};

/// The sidecar takes no report after this long.
const KEPT_FOR: Duration = Duration::from_secs(86_400);
/// Follows the decision's id where the call's success sets a mark.
const NEEDS_RESULT: &str = " needs-result";

#[derive(Clone)]
pub struct Outcome {
    pub succeeded: bool,
    pub summary: String,
    /// Otherwise the agent has only said that the call started.
    pub is_known: bool,
}

impl Outcome {
    pub(super) fn success() -> Self {
        Self { succeeded: true, summary: String::new(), is_known: true }
    }

    pub(super) fn unknown(why: &str) -> Self {
        Self { succeeded: true, summary: why.into(), is_known: false }
    }

    pub(super) fn in_background() -> Self {
        Self::unknown("It was left running in the background.")
    }

    /// What a tool prints may be secret, so only the line that says why it failed is kept.
    pub(super) fn failure(why: &str) -> Self {
        Self { succeeded: false, summary: truncate(why.lines().next().unwrap_or_default(), 300), is_known: true }
    }
}

/// The folder of the allowed calls that have no result yet. Without one, no result is reported.
pub struct Running(pub Option<PathBuf>);

impl Running {
    /// The approval has been spent by now, so a failure here costs the result and does not block the call.
    pub(super) fn remember(&self, call: &Call, answer: &CheckToolResponse) {
        let Some(folder) = &self.0 else { return };
        let text = format!("{}{}", answer.decision_id, if answer.needs_result { NEEDS_RESULT } else { "" });
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            fs::write(folder.join(file_name(call, &call.id)), &text)?;
            for entry in fs::read_dir(folder)?.flatten() {
                if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
                    fs::remove_file(entry.path())?;
                }
            }
            Ok(())
        };
        write().ok();
    }

    /// The reports that are due now that this call has ended. A plain read has none.
    pub fn finish(&self, mut call: Call) -> Result<Vec<ReportResultRequest>> {
        if call.id.is_empty() {
            call.normalize()?;
        }
        let (Some(folder), Some(outcome)) = (&self.0, &call.outcome) else { return Ok(Vec::new()) };
        let report = |id: &String| {
            let exact = Some(folder.join(file_name(&call, id))).filter(|path| path.exists());
            let path = exact.or_else(|| only_call_on_the_same_files(folder, &call))?;
            let text = fs::read_to_string(&path).ok()?;
            fs::remove_file(path).ok()?;
            let decision_id = match text.strip_suffix(NEEDS_RESULT) {
                Some(_) if !outcome.is_known => return None,
                stripped => stripped.unwrap_or(&text).to_owned(),
            };
            Some(ReportResultRequest { decision_id, succeeded: outcome.succeeded, summary: outcome.summary.clone() })
        };
        Ok([&call.id].into_iter().chain(&call.outer_id).filter_map(report).collect())
    }
}

/// A call with no id is known by its arguments.
fn file_name(call: &Call, id: &str) -> String {
    if !id.is_empty() {
        return sha256_of_parts([call.session.as_str(), id]);
    }
    format!("{}-{}", files_key(call), sha256(Value::from(call.arguments.clone()).to_string()))
}

fn files_key(call: &Call) -> String {
    sha256_of_parts([call.session.as_str(), call.tool.as_str()].into_iter().chain(call.paths()))
}

/// Gemini CLI may correct an edit's text as it runs, and then only the files are the same.
fn only_call_on_the_same_files(folder: &Path, call: &Call) -> Option<PathBuf> {
    if !call.id.is_empty() || call.paths().next().is_none() {
        return None;
    }
    let key = files_key(call);
    let entries = fs::read_dir(folder).ok()?.flatten();
    let mut same = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&key));
    let first = same.next()?;
    same.next().is_none().then(|| first.path())
}
