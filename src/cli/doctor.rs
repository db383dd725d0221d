//! `sayso doctor`: checks a set-up from end to end, and says what to do about each fault.

mod services;
mod sidecar;

use std::path::PathBuf;

use anyhow::Result;
use sayso_core::policy::{Policy, Sources};
use serde::Serialize;

use self::services::Chat;
use super::{
    Exit,
    connection::Connection,
    display::{BAD, FAINT, Fields, GOOD, WAITING, escape, output, paint},
};
use crate::agents::setup::default_policy;

#[derive(clap::Args)]
pub struct Args {
    /// The policy [default: policy.yaml, or else ~/.config/sayso/policy.yaml]
    #[arg(long, env = "SAYSO_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    chat: Chat,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    Skipped,
    Warning,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    state: State,
    detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    fix: String,
}

/// The name of what is being checked.
#[derive(Clone, Copy)]
struct Check(&'static str);

impl Check {
    fn finding(self, state: State, detail: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { check: self.0, state, detail: detail.into(), fix: fix.into() }
    }

    fn ok(self, detail: impl Into<String>) -> Finding {
        self.finding(State::Ok, detail, "")
    }

    fn skipped(self, why: impl Into<String>) -> Finding {
        self.finding(State::Skipped, why, "")
    }

    fn warning(self, detail: impl Into<String>, fix: impl Into<String>) -> Finding {
        self.finding(State::Warning, detail, fix)
    }

    fn fault(self, detail: impl Into<String>, fix: impl Into<String>) -> Finding {
        self.finding(State::Fault, detail, fix)
    }
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let found = [Some("policy.yaml".into()), default_policy()].into_iter().flatten().find(|path| path.exists());
    let (policy, finding) = policy(args.policy.or(found));
    let mut findings = vec![finding];
    // A hook may start the sidecar, so the hooks go first.
    let hooks = services::hooks().await;
    findings.extend(sidecar::check(&args.connection, policy.as_ref()).await);
    findings.extend(services::providers(policy.as_ref()).await);
    findings.extend(args.chat.check().await);
    findings.extend(hooks);
    if json {
        output::print_json(&serde_json::json!({"findings": findings}))?;
    } else {
        output::print(&render(&findings))?;
    }
    Ok(if findings.iter().any(|finding| finding.state == State::Fault) { Exit::Refused } else { Exit::Ok })
}

fn policy(path: Option<PathBuf>) -> (Option<Policy>, Finding) {
    let check = Check("policy");
    let Some(path) = path else { return (None, check.skipped("none was found; pass --policy")) };
    let policy = match Policy::load(&path, &mut Sources::default()) {
        Ok(policy) => policy,
        Err(error) => {
            return (None, check.fault(error.to_string(), "Mend that. A sidecar keeps its last good policy."));
        }
    };
    let path = escape::shell(&path.to_string_lossy());
    let finding = match policy.lint().first() {
        _ if !policy.roles.empowers_anyone() => {
            check.warning(format!("{path} lets nobody do more than read"), "Name people under `roles`.")
        }
        Some(first) => {
            check.warning(first.message.clone(), format!("Run `sayso policy lint {path}` for all findings."))
        }
        None => check.ok(format!("{path}, version {}", policy.version)),
    };
    (Some(policy), finding)
}

fn render(findings: &[Finding]) -> String {
    let mut fields = Fields::new(13);
    for Finding { check, state, detail, fix } in findings {
        let state = match state {
            State::Ok => paint(GOOD, "ok"),
            State::Skipped => paint(FAINT, "skipped"),
            State::Warning => paint(WAITING, "warning"),
            State::Fault => paint(BAD, "FAULT"),
        };
        fields.prose(check, &format!("{state}: {}", escape::text(detail))).prose("", &escape::text(fix));
    }
    fields.render()
}
