//! What a call would change, as a person is shown it.

use std::{path::Path, time::UNIX_EPOCH};

use sayso_core::{call::limits, text::read_text};
use serde_json::Value;

use super::{Call, patch};
use crate::proto::Preview;

const SIDE_LIMIT: usize = limits::PREVIEW.0 / 4;

/// `may_read` says whether the content of the file that a `Write` replaces may be shown.
pub fn of(call: &Call, may_read: bool) -> Option<Preview> {
    let text = |argument| call.text(argument).unwrap_or_default().to_owned();
    let edits = |key: &str| {
        let edits = call.arguments.get("edits").and_then(Value::as_array).into_iter().flatten();
        edits.map(|edit| edit[key].as_str().unwrap_or_default()).collect::<Vec<_>>().join("\n...\n")
    };
    let (before, after) = match call.tool.as_str() {
        "Edit" if call.is_patch => patch::sides(call.text("patch")?),
        "Edit" => (text("old_string"), text("new_string")),
        "MultiEdit" => (edits("old_string"), edits("new_string")),
        "NotebookEdit" => (String::new(), text("new_source")),
        "Write" => (current_content(Path::new(call.text("file_path")?), may_read), text("content")),
        _ if call.is_shell() => (String::new(), format!("# in {}\n{}", call.cwd.display(), call.text("command")?)),
        _ => return None,
    };
    let fit = |side: String| {
        if side.len() > SIDE_LIMIT { format!("({} bytes, too many to preview)", side.len()) } else { side }
    };
    Some(Preview { before: fit(before), after: fit(after) })
}

/// Whether the preview would hold the content of a file.
pub fn reads_a_file(call: &Call) -> bool {
    call.tool == "Write" && call.text("file_path").is_some_and(|path| Path::new(path).exists())
}

/// Opening a pipe or a device could hang, so only a plain file is read.
fn current_content(path: &Path, may_read: bool) -> String {
    let Ok(metadata) = path.metadata() else { return String::new() };
    if !may_read {
        // The time ties the approval to this content. A digest would let a reader test guesses at a password.
        let changed =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        return format!("({} bytes that are not shown, last changed at Unix time {changed:?})", metadata.len());
    }
    let content = metadata.is_file().then(|| read_text(path, SIDE_LIMIT as u64).ok()).flatten();
    content.unwrap_or_else(|| format!("({} bytes that cannot be previewed)", metadata.len()))
}
