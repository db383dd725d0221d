//! `sayso redeem` and `sayso report`: an executor's two calls.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{
    Exit,
    check::{arguments, exit, headline},
    connection::{Connection, Credential},
    display::{Fields, escape, json, output},
};
use crate::{
    proto::{RedeemGrantRequest, ReportResultRequest},
    system::secret_file::read_token,
};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 allow, 1 deny, 2 error. Run the tool on 0 alone.")]
pub struct Redeem {
    /// The tool that is about to run
    tool: String,
    /// Its arguments as a JSON object, or - to read them from stdin
    #[arg(default_value = "{}")]
    args_json: String,
    /// A file that holds the grant, as `sayso check --json` gave it
    #[arg(long, value_name = "FILE")]
    grant_file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("result").required(true))]
pub struct Report {
    /// The `decision_id` of the check that allowed the call
    decision_id: String,
    /// The call worked
    #[arg(long, group = "result")]
    succeeded: bool,
    /// It did not
    #[arg(long, group = "result")]
    failed: bool,
    /// What happened, for the audit
    #[arg(long, value_name = "TEXT", default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    summary: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn redeem(args: Redeem, json: bool) -> Result<Exit> {
    let grant = read_token(&args.grant_file).context("cannot read --grant-file")?;
    let request = RedeemGrantRequest { grant, tool: args.tool, args_json: arguments(&args.args_json)? };
    let client = args.connection.open(Credential::Executor).await?;
    let response = client.call(client.gate().redeem_grant(request)).await?;
    let exit = exit(response.verdict)?;
    if json {
        return output::print(&json::line(&response)?).map(|()| exit);
    }
    let approvers: Vec<_> = response.approvers.iter().map(|name| escape::word(name)).collect();
    let mut fields = Fields::new(11);
    fields
        .prose("message", &escape::text(&response.message))
        .prose("decision", &escape::text(&response.decision_id))
        .prose("requester", &escape::text(&response.requester))
        .prose("approvers", &approvers.join(", "));
    output::print(&format!("{}\n{}", headline(response.verdict(), response.reason), fields.render())).map(|()| exit)
}

pub async fn report(args: Report, json: bool) -> Result<Exit> {
    let request =
        ReportResultRequest { decision_id: args.decision_id, succeeded: args.succeeded, summary: args.summary };
    let client = args.connection.open(Credential::Executor).await?;
    let response = client.call(client.gate().report_result(request)).await?;
    output::print(&if json { json::line(&response)? } else { "recorded".into() }).map(|()| Exit::Ok)
}
