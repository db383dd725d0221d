//! The flags that narrow a list or a watch of approvals.

use crate::proto::ApprovalFilter;

#[derive(clap::Args)]
pub struct FilterArg {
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

impl From<FilterArg> for ApprovalFilter {
    fn from(filter: FilterArg) -> Self {
        Self {
            approval_id: String::new(),
            conversation: filter.conversation.unwrap_or_default(),
            conversation_prefix: filter.conversation_prefix.unwrap_or_default(),
            requester: filter.requester.unwrap_or_default(),
            agent: filter.agent.unwrap_or_default(),
        }
    }
}
