//! `sayso approve`: shows calls whole, asks, and records the answer.

use anyhow::{Result, ensure};
use chrono::Utc;

use super::{
    Exit, Refusal,
    connection::{Connection, Credential},
    decision,
    display::{approval, escape, output, words::word},
    lookup::{self, ApprovalRef},
};
use crate::{
    approvers::card::Status,
    proto::{Approval, ApprovalState, Choice},
};

#[derive(clap::Args)]
pub struct Args {
    /// The approvals. Several are approved together or not at all
    #[arg(value_name = "ID_OR_CODE", required = true, value_parser = ApprovalRef::parse)]
    names: Vec<ApprovalRef>,
    /// Who approves. A person's own --token-file already says
    #[arg(long, env = "SAYSO_SUBJECT", required_unless_present = "token_file")]
    subject: Option<String>,
    /// Look in this conversation alone
    #[arg(long)]
    conversation: Option<String>,
    /// Do not ask. Needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Approver).await?;
    let approvals = lookup::find(&client, &args.names, args.conversation.as_deref()).await?;
    approvals.iter().try_for_each(approvable)?;

    let cards = || approvals.iter().map(|each| approval::card(each, Utc::now()) + "\n").collect::<Vec<_>>().join("\n");
    if !args.yes && output::can_ask() {
        // The cards go where the question does, so that redirecting stdout cannot hide them.
        let calls = if approvals.len() == 1 { "this call".into() } else { format!("these {} calls", approvals.len()) };
        let who = args.subject.as_ref().map(|subject| format!(" as {}", escape::word(subject))).unwrap_or_default();
        let answer = output::ask(&format!("{}\nApprove {calls}{who}? [y/N] ", cards()))?;
        if !answer.is_some_and(|answer| ["y", "yes"].contains(&answer.to_ascii_lowercase().as_str())) {
            return Err(Refusal::new("nothing was approved; to tell the agent no, use `sayso reject`").into());
        }
    } else {
        if !json {
            output::print(&cards())?;
        }
        ensure!(args.yes, "there is no terminal to ask on: pass --yes to approve");
    }
    decision::record(&client, args.subject, decision::for_each(&approvals, Choice::Approve, ""), json).await
}

fn approvable(approval: &Approval) -> Result<(), Refusal> {
    let id = &approval.id;
    if !Status::of(approval).is_open() {
        let state = word::<ApprovalState>(approval.state);
        return Err(Refusal::new(format!("{id} is already {state}; the agent has to ask again")));
    }
    if approval.abridged {
        return Err(Refusal::new(format!("{id} cannot be shown whole, so it cannot be approved here")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abridged_approval_is_refused() {
        let whole = Approval { state: ApprovalState::Pending.into(), ..Default::default() };
        assert!(approvable(&whole).is_ok());
        assert!(approvable(&Approval { abridged: true, ..whole }).is_err());
    }
}
