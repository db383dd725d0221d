//! `sayso approvals watch`

use std::{
    collections::HashMap,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use tokio::{io::AsyncWriteExt, process::Command};

use super::{
    connection::{Client, Connection, Credential},
    display::{self, FAINT, approval, escape, json, output, paint, words},
    filter_arg::FilterArg,
};
use crate::{
    approvers::card::masked_arguments,
    client::{Failure, REMEMBER_APPROVALS_FOR},
    proto::{self, Approval, ApprovalFilter, ApprovalState, WatchApprovalsRequest},
};

/// The time limit of `--exec`, so that a command that hangs does not hold up later notices.
const COMMAND_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// Only this one, in any state
    #[arg(long, value_name = "ID")]
    approval_id: Option<String>,
    /// Only changes to these states
    #[arg(long, value_delimiter = ',', value_parser = words::parser::<ApprovalState>())]
    state: Vec<i32>,
    /// Run this shell command for each, with the approval as JSON on its stdin, less its secrets. The watch then outlives a restart of the sidecar
    #[arg(long, value_name = "COMMAND")]
    exec: Option<String>,
    #[command(flatten)]
    filter: FilterArg,
    #[command(flatten)]
    connection: Connection,
}

struct Watch {
    request: WatchApprovalsRequest,
    states: Vec<i32>,
    exec: Option<String>,
    json: bool,
    /// What was last reported of each approval, and when, so that nobody is paged twice.
    last_reported: HashMap<String, (Progress, Instant)>,
}

/// What makes a change worth reporting.
#[derive(Clone, Copy, PartialEq)]
struct Progress {
    state: i32,
    votes: usize,
    has_result: bool,
    reminders: u32,
    may_step_in: bool,
    stands: bool,
}

pub async fn run(args: Args, json: bool) -> Result<()> {
    let client = args.connection.open(Credential::Approver).await?;
    let filter = Some(ApprovalFilter { approval_id: args.approval_id.unwrap_or_default(), ..args.filter.into() });
    let mut watch = Watch {
        request: WatchApprovalsRequest { filter },
        states: args.state,
        exec: args.exec,
        json,
        last_reported: HashMap::new(),
    };
    loop {
        match watch.follow(&client).await {
            Err(error) if watch.exec.is_some() && error.downcast_ref().is_some_and(Failure::is_transient) => {
                output::note(&format!("{}; trying again", escape::text(&error.to_string())));
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            ended => return ended,
        }
    }
}

impl Watch {
    async fn follow(&mut self, client: &Client) -> Result<()> {
        let mut stream = client.call(client.approvals().watch_approvals(self.request.clone())).await?;
        while let Some(mut change) = stream.message().await.map_err(|status| client.failure(&status))? {
            if self.exec.is_some() {
                change.approval = change.approval.map(without_secrets);
            }
            let Some(changed) = change.approval.as_ref().filter(|changed| self.should_report(changed)) else {
                continue;
            };
            if !output::print_if_read(&if self.json { json::line(&change)? } else { line(changed) })? {
                return Ok(());
            }
            if let Some(command) = &self.exec
                && let Err(error) = exec(command, changed).await
            {
                output::note(&format!("the command failed for {}: {error:#}", escape::word(&changed.id)));
            }
        }
        bail!("the sidecar ended the stream; watch again once it is back")
    }

    fn should_report(&mut self, changed: &Approval) -> bool {
        if self.last_reported.len() == self.last_reported.capacity() {
            self.last_reported.retain(|_, (_, time)| time.elapsed() < REMEMBER_APPROVALS_FOR);
        }
        let now = Progress {
            state: changed.state,
            votes: changed.votes.len(),
            has_result: changed.result.is_some(),
            reminders: changed.reminders,
            may_step_in: changed.may_step_in,
            stands: changed.stands,
        };
        let before = self.last_reported.insert(changed.id.clone(), (now, Instant::now())).map(|(before, _)| before);
        before != Some(now) && (self.states.is_empty() || self.states.contains(&changed.state))
    }
}

/// Removes secrets, because a notice goes to pagers and logs. The result is marked abridged, so that nothing offers to
/// approve what it does not show.
fn without_secrets(approval: Approval) -> Approval {
    if !approval.holds_secret {
        return approval;
    }
    Approval {
        args_json: masked_arguments(&approval).to_owned(),
        args_hash: String::new(),
        preview: None,
        // An effect may respell a secret, as when it resolves a path, and masking then misses it.
        effects: Vec::new(),
        resume_prompt: String::new(),
        resume_state: Vec::new(),
        abridged: true,
        ..approval
    }
}

/// Nothing of the approval is on the command line or in the environment, where a shell could take it for code.
async fn exec(command: &str, approval: &Approval) -> Result<()> {
    let mut child = Command::new("sh").args(["-c", command]).stdin(Stdio::piped()).kill_on_drop(true).spawn()?;
    let input = json::line(approval)? + "\n";
    let stdin = child.stdin.take();
    let run = async {
        // A command need not read it.
        if let Some(mut stdin) = stdin {
            stdin.write_all(input.as_bytes()).await.ok();
        }
        child.wait().await
    };
    let status = tokio::time::timeout(COMMAND_TIME, run).await.ok().context("it ran for over 30 seconds")??;
    ensure!(status.success(), "{status}");
    Ok(())
}

fn line(changed: &Approval) -> String {
    let now = Utc::now();
    let [id, code, state, _, tool, requester, conversation] = approval::row(changed, now);
    let time = paint(FAINT, display::time(Some(proto::timestamp(now))));
    let state = approval::state(changed) + &" ".repeat("cancelled".len().saturating_sub(state.len()));
    let result = changed.result.as_ref().map_or("", |result| if result.succeeded { "  succeeded" } else { "  failed" });
    let mut cells = vec![format!("{time}  {id}  {code}  {state}  {tool}  {requester}  {conversation}{result}")];
    cells.extend(approval::effects_and_labels(changed).into_iter().filter(|cell| !cell.is_empty()));
    if let Some(people) = approval::others_awaited(changed) {
        cells.push(format!("waiting for {}", escape::text(&people)));
    }
    let is_pending = changed.state() == ApprovalState::Pending;
    let news = [
        (is_pending && changed.may_step_in, "stand-ins may answer".to_owned()),
        (is_pending && changed.reminders > 0, format!("reminder {}", changed.reminders)),
        (changed.stands, "allowed to stand".to_owned()),
        (!changed.changed_to_id.is_empty(), format!("into {}", escape::word(&changed.changed_to_id))),
    ];
    cells.extend(news.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| format!("({words})")));
    cells.join("  ")
}
