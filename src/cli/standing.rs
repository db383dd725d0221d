//! `sayso standing list` and `revoke`.

use anyhow::Result;
use chrono::Utc;
use tonic::Code;

use super::{
    Exit, Refusal,
    connection::{Client, Connection, Credential},
    display::{escape, json, output, standing},
    filter_arg::FilterArg,
    lookup::ApprovalRef,
};
use crate::proto::{ApprovalFilter, ListStandingApprovalsResponse, RevokeStandingApprovalsRequest, StandingApproval};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List those in force, oldest first
    List(List),
    /// End them, so that later calls are asked about again
    Revoke(Revoke),
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    filter: FilterArg,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Revoke {
    /// The standing approvals. Several are revoked together or not at all
    #[arg(value_name = "ID_OR_CODE", required_unless_present = "all", value_parser = ApprovalRef::parse)]
    names: Vec<ApprovalRef>,
    /// Revoke every one that matches the filters
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Who revokes, and whose rights apply. A person's own --token-file already says
    #[arg(long, env = "SAYSO_SUBJECT")]
    subject: Option<String>,
    #[command(flatten)]
    filter: FilterArg,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command, json: bool) -> Result<Exit> {
    match command {
        Command::List(args) => list(args, json).await?,
        Command::Revoke(args) => revoke(args, json).await?,
    }
    Ok(Exit::Ok)
}

async fn list(args: List, json: bool) -> Result<()> {
    let client = args.connection.open(Credential::Approver).await?;
    let standing_approvals = client.standing_approvals(args.filter.into()).await?;
    if json {
        output::print(&json::line(&ListStandingApprovalsResponse { standing_approvals, ..Default::default() })?)
    } else if standing_approvals.is_empty() {
        output::note("No standing approvals.");
        Ok(())
    } else {
        let cards: Vec<_> = standing_approvals.iter().map(|one| standing::card(one, Utc::now())).collect();
        output::print(&cards.join("\n\n"))
    }
}

async fn revoke(args: Revoke, json: bool) -> Result<()> {
    let client = args.connection.open(Credential::Approver).await?;
    let filter = ApprovalFilter::from(args.filter);
    let named = find(&client, &args.names, &filter).await?;
    let request = RevokeStandingApprovalsRequest {
        subject: args.subject.unwrap_or_default(),
        groups: Vec::new(),
        approval_ids: named.clone(),
        all: args.all.then(|| filter.clone()),
    };
    let response = match client.call(client.approvals().revoke_standing_approvals(request)).await {
        Err(failure) if failure.code == Code::NotFound => {
            let why = "nothing was revoked: one of those never stood, or is not yours; see `sayso standing list`";
            return Err(Refusal::new(why).into());
        }
        response => response?,
    };
    if json {
        output::print(&json::line(&response)?)?;
    } else {
        for id in &response.approval_ids {
            output::print(&format!("revoked {}", escape::word(id)))?;
        }
        for id in named.iter().filter(|id| !response.approval_ids.contains(id)) {
            output::print(&format!("{} had already ended", escape::word(id)))?;
        }
        if args.all && response.approval_ids.is_empty() {
            output::note("Nothing was revoked.");
        }
    }
    if args.all {
        // An approver's token lists everyone's, and the subject may revoke fewer.
        let left = client.standing_approvals(filter).await?.len();
        if left > 0 {
            output::note(&format!("Still in force: {left}. See `sayso standing list`."));
        }
    }
    Ok(())
}

/// Returns the ids, each once. With no filter, an id is taken as it is: one that has run out is no longer listed, and
/// revoking it still ends its last grants.
async fn find(client: &Client, names: &[ApprovalRef], filter: &ApprovalFilter) -> Result<Vec<String>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let listed = client.standing_approvals(filter.clone()).await?;
    let id = |name: &ApprovalRef| match name {
        ApprovalRef::Id(id) if *filter == ApprovalFilter::default() => Ok(id.clone()),
        ApprovalRef::Id(name) | ApprovalRef::Code(name) => only_one_called(name, &listed),
    };
    let mut ids = names.iter().map(id).collect::<Result<Vec<_>, _>>()?;
    ids.sort();
    ids.dedup();
    Ok(ids)
}

fn only_one_called(name: &str, listed: &[StandingApproval]) -> Result<String, Refusal> {
    let matches: Vec<_> = listed.iter().filter(|one| one.approval_id == name || one.code == name).collect();
    let row = |one: &&StandingApproval| {
        [&one.approval_id, &one.requester, &one.conversation].map(|value| escape::word(value)).join("  ")
    };
    match matches[..] {
        [only] => Ok(only.approval_id.clone()),
        [] => Err(Refusal::new(format!("found no standing approval {name}; see `sayso standing list`"))),
        _ => Err(Refusal {
            message: format!(
                "{} standing approvals have the code {name}: give an id, or --conversation",
                matches.len()
            ),
            details: matches.iter().map(row).collect(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_code_is_refused_with_its_matches() {
        let one = |id: &str| StandingApproval { approval_id: id.into(), code: "KQ4827".into(), ..Default::default() };
        let listed = [one("first"), one("second")];
        assert_eq!(only_one_called("second", &listed).unwrap(), "second");
        assert_eq!(only_one_called("KQ4827", &listed).unwrap_err().details.len(), 2);
    }
}
