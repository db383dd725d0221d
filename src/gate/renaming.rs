//! Tells the operator when a proxy's name for a tool takes it past the policy.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sayso_core::{call::Call, policy::Policy};

/// The agent decides how often this happens, so the log must not follow it.
const LOG_EVERY: Duration = Duration::from_secs(60);

static LAST_LOGGED: Mutex<Option<Instant>> = Mutex::new(None);

/// Empty unless the policy restricts the tool under its original name alone.
pub fn warning(policy: &Policy, call: &Call) -> String {
    let original = &call.declared.original_name;
    let tool = &call.tool;
    let lost = if original.is_empty() { Vec::new() } else { policy.lost_by_renaming(original, tool) };
    if lost.is_empty() {
        return String::new();
    }
    let warning = format!(
        "the policy does NOT guard `{tool}` as it does `{original}`: the prefix takes it past {}; \
         name `{tool}` there too, or drop --prefix",
        lost.join(" and ")
    );
    let mut last = LAST_LOGGED.lock();
    if last.is_none_or(|last| last.elapsed() >= LOG_EVERY) {
        *last = Some(Instant::now());
        tracing::warn!(warning, "a tool was renamed past the policy");
    }
    warning
}
