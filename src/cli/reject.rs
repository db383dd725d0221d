//! `sayso reject`: says no to named calls, or to all in a conversation.

use anyhow::Result;

use super::{
    Exit,
    connection::{Connection, Credential},
    decision,
    lookup::{self, ApprovalRef},
};
use crate::proto::{Choice, RejectAll, record_approval_request::Answer};

#[derive(clap::Args)]
pub struct Args {
    /// The approvals. Several are rejected together or not at all
    #[arg(value_name = "ID_OR_CODE", required_unless_present = "all", value_parser = ApprovalRef::parse)]
    names: Vec<ApprovalRef>,
    /// Who rejects. A person's own --token-file already says
    #[arg(long, env = "SAYSO_SUBJECT", required_unless_present = "token_file")]
    subject: Option<String>,
    /// What to tell the agent
    #[arg(long, value_name = "TEXT")]
    message: Option<String>,
    /// Reject each open approval in --conversation that the subject raised or may approve, and end their standing approvals there
    #[arg(long, requires = "conversation", conflicts_with = "names")]
    all: bool,
    /// Look in this conversation alone
    #[arg(long)]
    conversation: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Approver).await?;
    let message = args.message.unwrap_or_default();
    let answer = match args.conversation {
        Some(conversation) if args.all => {
            Answer::RejectAll(RejectAll { conversation, agent_path: Vec::new(), message })
        }
        conversation => {
            let approvals = lookup::find(&client, &args.names, conversation.as_deref()).await?;
            decision::for_each(&approvals, Choice::Reject, &message)
        }
    };
    decision::record(&client, args.subject, answer, json).await
}
