//! `sayso approvals list`, `show` and `watch`.

use anyhow::Result;
use chrono::Utc;

use super::{
    Exit,
    connection::{Connection, Credential},
    display::{approval, json, list, output, standing, words},
    filter_arg::FilterArg,
    lookup::{self, ApprovalRef},
    watch,
};
use crate::proto::{ApprovalState, GetApprovalResponse, ListApprovalsResponse};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open approvals, oldest first
    List(List),
    /// Show one call whole
    Show(Show),
    /// Print the open approvals, then each change
    Watch(watch::Args),
}

#[derive(clap::Args)]
pub struct List {
    /// Only those in these states
    #[arg(long, value_delimiter = ',', value_parser = words::parser::<ApprovalState>())]
    state: Vec<i32>,
    /// Closed ones too
    #[arg(long, conflicts_with = "state")]
    all: bool,
    #[command(flatten)]
    filter: FilterArg,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Show {
    /// The approval
    #[arg(value_name = "ID_OR_CODE", value_parser = ApprovalRef::parse)]
    name: ApprovalRef,
    /// Look in this conversation alone
    #[arg(long)]
    conversation: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command, json: bool) -> Result<Exit> {
    match command {
        Command::List(args) => list(args, json).await?,
        Command::Show(args) => show(args, json).await?,
        Command::Watch(args) => watch::run(args, json).await?,
    }
    Ok(Exit::Ok)
}

async fn list(args: List, json: bool) -> Result<()> {
    let client = args.connection.open(Credential::Approver).await?;
    let states = if args.all { words::values::<ApprovalState>().collect() } else { args.state };
    let approvals = lookup::list(&client, args.filter.into(), &states).await?;
    if json {
        output::print(&json::line(&ListApprovalsResponse { approvals, next_page_token: String::new() })?)
    } else if approvals.is_empty() {
        output::note(if states.is_empty() { "No open approvals." } else { "No approvals." });
        Ok(())
    } else {
        output::print(&list::render(&approvals, Utc::now()))
    }
}

async fn show(args: Show, json: bool) -> Result<()> {
    let client = args.connection.open(Credential::Approver).await?;
    for found in lookup::find(&client, &[args.name], args.conversation.as_deref()).await? {
        if json {
            output::print(&json::line(&GetApprovalResponse { approval: Some(found) })?)?;
        } else {
            output::print(&approval::card(&found, Utc::now()))?;
            if let Some(offer) = standing::offer(&found) {
                output::print(&format!("\n{offer}"))?;
            }
        }
    }
    Ok(())
}
