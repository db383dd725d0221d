//! Checks a call, and waits for a person if it is held.

use std::{path::PathBuf, time::Duration};

use anyhow::{Error, Result, bail};
use tokio::time::sleep;

use super::{
    Agent, Call,
    interrupt::{self, Interrupts},
    preview,
    results::Running,
};
use crate::{
    agents::paths,
    client::{
        Address, Client,
        escape::{self, truncate},
        requester,
    },
    proto::{
        Approval, CallContext, CheckToolRequest, CheckToolResponse, Level, Mode, PathAccess, PathUse, Reason,
        ToolMetadata, Verdict,
    },
    system::notification,
};

const REVIVE_EVERY: Duration = Duration::from_secs(1);

pub struct Settings {
    pub agent: Agent,
    /// Where the sidecar is.
    pub address: Address,
    pub subject: String,
    /// It holds the requester's JWT, which replaces `subject`.
    pub requester_token_file: Option<PathBuf>,
    pub wait: Duration,
    pub running: Running,
}

/// Each message is for the model and the person.
pub enum Decision {
    /// A read, which is left to the agent's own permission settings.
    Pass,
    /// The agent need not ask again.
    Allow(String),
    Deny(String),
    /// Nobody has answered yet. `notice` is for the person alone, since it says how to answer.
    Held {
        message: String,
        notice: String,
    },
}

impl Decision {
    /// The word that all four agents use, and the reason.
    pub(super) fn verdict(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Pass => None,
            Self::Allow(message) => Some(("allow", message)),
            Self::Deny(message) | Self::Held { message, .. } => Some(("deny", message)),
        }
    }
}

/// `on_wait` is given a notice for the person when a wait begins. `revive` starts the sidecar if it has stopped.
pub async fn decide(
    sidecar: &Client,
    settings: &Settings,
    written: &Call,
    on_wait: impl FnOnce(&str),
    revive: impl AsyncFn() -> Result<()>,
) -> Result<Decision> {
    let mut call = written.clone();
    call.normalize()?;
    // The proxy knows neither this name of the tool nor this conversation, so what rests on those holds only here.
    if is_proxied(settings, &call) {
        let answer = explain(sidecar, settings, &call).await?;
        let is_held_by_a_rule = answer.verdict() == Verdict::ApprovalRequired && !answer.rule.is_empty();
        if answer.verdict() != Verdict::Deny && !is_held_by_a_rule && answer.reason() != Reason::Approved {
            return Ok(Decision::Allow("Sayso's MCP proxy checks this call.".into()));
        }
    }
    let mut answer = check(sidecar, settings, &call, "").await?;
    if let Some(approval) = answer.held() {
        let id = approval.id.clone();
        let interrupts = if settings.wait.is_zero() { None } else { Some(Interrupts::watch(&id)?) };
        notify(settings.agent, approval);
        if let Some(mut interrupts) = interrupts {
            on_wait(&notice(approval));
            tokio::select! {
                biased;
                () = interrupts.next() => {
                    interrupt::withdraw(sidecar, &id).await?;
                    bail!("the wait was interrupted, so the call was withdrawn");
                }
                waited = sidecar.wait_for_answer_within(settings.wait, &id) => waited?,
                error = keep_running(revive) => return Err(error),
            }
            // The request is made anew, so that the approval does not hold if a file or a link has changed.
            call = written.clone();
            call.normalize()?;
            answer = check(sidecar, settings, &call, &id).await?;
        }
    }
    if answer.needs_result || !answer.grant.is_empty() {
        settings.running.remember(&call, &answer);
    }
    Ok(match (answer.verdict(), answer.held().map(notice)) {
        (Verdict::Allow, _) if answer.reason() == Reason::ReadOnly => Decision::Pass,
        (Verdict::Allow, _) => Decision::Allow(answer.message),
        (_, Some(notice)) => Decision::Held { message: answer.message, notice },
        (_, None) => Decision::Deny(answer.message),
    })
}

fn is_proxied(settings: &Settings, call: &Call) -> bool {
    let commands = &call.server_commands;
    !commands.is_empty() && commands.iter().all(|command| command.is_proxy_for(&settings.address))
}

/// Nobody can answer while the sidecar is down. This returns only if it cannot be started again.
async fn keep_running(revive: impl AsyncFn() -> Result<()>) -> Error {
    loop {
        sleep(REVIVE_EVERY).await;
        if let Err(error) = revive().await {
            return error;
        }
    }
}

async fn check(sidecar: &Client, settings: &Settings, call: &Call, approval_id: &str) -> Result<CheckToolResponse> {
    let request = resolved_request(sidecar, settings, call).await?;
    let may_read = preview::reads_a_file(call) && may_show_file(sidecar, settings, call).await?;
    let preview = preview::of(call, may_read);
    Ok(sidecar.check(CheckToolRequest { approval_id: approval_id.into(), preview, ..request }).await?)
}

/// A preview enters the audit, so it shows only a file that the agent could read unasked, and may ask to write.
async fn may_show_file(sidecar: &Client, settings: &Settings, write: &Call) -> Result<bool> {
    let mut read = write.clone();
    read.tool = "Read".into();
    read.arguments.retain(|name, _| name == "file_path");
    let answer = explain(sidecar, settings, &read).await?;
    let is_plain_read = answer.verdict() == Verdict::WouldAllow && answer.reason() == Reason::ReadOnly;
    Ok(is_plain_read && explain(sidecar, settings, write).await?.verdict() != Verdict::Deny)
}

async fn explain(sidecar: &Client, settings: &Settings, call: &Call) -> Result<CheckToolResponse> {
    let request = resolved_request(sidecar, settings, call).await?;
    Ok(sidecar.check(CheckToolRequest { mode: Mode::Explain.into(), ..request }).await?)
}

async fn resolved_request(sidecar: &Client, settings: &Settings, call: &Call) -> Result<CheckToolRequest> {
    let mut request = request(settings, call)?;
    paths::resolve(sidecar, &mut request).await?;
    let is_read = ["Read", "Glob", "Grep"].contains(&call.tool.as_str());
    for link in &call.links {
        let access = if is_read { PathAccess::Read } else { PathAccess::Write };
        let path = PathUse { path: link.to_string_lossy().into_owned(), access: access.into(), is_pattern: false };
        request.resolved.get_or_insert_default().paths.push(path);
    }
    Ok(request)
}

fn request(settings: &Settings, call: &Call) -> Result<CheckToolRequest> {
    let sub_agent = call.sub_agent_id.as_ref().map(|id| call.sub_agent_type.as_ref().unwrap_or(id).clone());
    Ok(CheckToolRequest {
        tool: call.tool.clone(),
        args_json: call.args_json()?,
        requester: requester(settings.requester_token_file.as_deref(), &settings.subject)?,
        conversation: call.session.clone(),
        labels: call.labels(),
        // A tool that the policy has not heard of is held, rather than let through.
        declared: Some(ToolMetadata { level: Level::Confirm.into(), advisory: true, ..Default::default() }.into()),
        context: Some(CallContext {
            agent_path: [settings.agent.name().to_owned()].into_iter().chain(sub_agent).collect(),
            session_id: call.sub_agent_id.clone().unwrap_or_default(),
            call_id: call.id.clone(),
            justification: call.justification.clone(),
        }),
        ..Default::default()
    })
}

/// The sidecar has redacted the effects. The arguments may hold a secret, and are left out.
fn notify(agent: Agent, approval: &Approval) {
    let title = format!("{} asks to use {}", agent.title(), escape::text(&truncate(&approval.tool, 60)));
    let effects = truncate(&approval.effects.join(", "), 160);
    let effects = if effects.is_empty() { effects } else { format!("It would {}.\n", escape::text(&effects)) };
    notification::show(&title, &format!("{effects}Run `sayso answer` to answer {}.", approval.code));
}

fn notice(approval: &Approval) -> String {
    format!("Sayso holds this call as {}. `sayso answer` answers it.", approval.code)
}
