//! `sayso approvals list`, `show` and `watch`.

use anyhow::Result;
use chrono::Utc;

use super::{
    Exit,
    connection::{Connection, Credential},
    display::{approval, json, output, table, words},
    lookup::{self, Name},
};
use crate::proto::{ApprovalFilter, ApprovalState, GetApprovalResponse, ListApprovalsResponse};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open approvals, oldest first
    List(List),
    /// Show one call whole
    Show(Show),
    /// Print the open approvals, then each change
    Watch(super::watch::Args),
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
    filter: Filter,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Show {
    /// The approval
    #[arg(value_name = "ID_OR_CODE", value_parser = Name::parse)]
    name: Name,
    /// Look in this conversation alone
    #[arg(long)]
    conversation: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only those in this conversation
    #[arg(long)]
    conversation: Option<String>,
    /// Only those whose conversation starts with this
    #[arg(long, value_name = "PREFIX")]
    conversation_prefix: Option<String>,
    /// Only those of this requester
    #[arg(long, value_name = "SUBJECT")]
    requester: Option<String>,
    /// Only those of this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl From<Filter> for ApprovalFilter {
    fn from(filter: Filter) -> Self {
        Self {
            approval_id: String::new(),
            conversation: filter.conversation.unwrap_or_default(),
            conversation_prefix: filter.conversation_prefix.unwrap_or_default(),
            requester: filter.requester.unwrap_or_default(),
            agent: filter.agent.unwrap_or_default(),
        }
    }
}

pub async fn run(command: Command, json: bool) -> Result<Exit> {
    match command {
        Command::List(args) => list(args, json).await?,
        Command::Show(args) => show(args, json).await?,
        Command::Watch(args) => super::watch::run(args, json).await?,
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
        output::print(&table(approval::COLUMNS, approvals.iter().map(|each| approval::row(each, Utc::now()))))
    }
}

async fn show(args: Show, json: bool) -> Result<()> {
    let client = args.connection.open(Credential::Approver).await?;
    for found in lookup::find(&client, &[args.name], args.conversation.as_deref()).await? {
        if json {
            output::print(&json::line(&GetApprovalResponse { approval: Some(found) })?)?;
        } else {
            output::print(&approval::card(&found, Utc::now()))?;
        }
    }
    Ok(())
}
