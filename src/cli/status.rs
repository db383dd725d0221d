//! `sayso status`: whether the policy on disk is in force and the store is working.

use anyhow::Result;

use super::{
    Exit,
    connection::{Connection, Credential},
    display::{BAD, Fields, GOOD, escape, json, output, paint},
};
use crate::proto::{GetStatusRequest, GetStatusResponse};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Admin).await?;
    let status = client.call(client.admin().get_status(GetStatusRequest {})).await?;
    output::print(&if json { json::line(&status)? } else { render(&status) })?;
    Ok(if is_healthy(&status) { Exit::Ok } else { Exit::Refused })
}

fn is_healthy(status: &GetStatusResponse) -> bool {
    status.policy_error.is_empty() && status.store_error.is_empty()
}

fn render(status: &GetStatusResponse) -> String {
    let headline = if is_healthy(status) { paint(GOOD, "ok") } else { paint(BAD, "needs attention") };
    let age = status
        .replica_age
        .filter(|_| !status.store_reachable)
        .map(|age| format!("{} s", age.seconds))
        .unwrap_or_default();
    let mut fields = Fields::new(14);
    fields
        .prose("version", &escape::text(&status.version))
        .prose("sidecar", &escape::text(&status.sidecar))
        .prose("agent", &escape::text(&status.agent))
        .prose("policy", &escape::text(&status.policy_version))
        .prose("policy error", &escape::text(&status.policy_error))
        .prose("store", if status.store_reachable { "reachable" } else { "unreachable" })
        .prose("replica age", &age)
        .prose("store error", &escape::text(&status.store_error));
    format!("{headline}\n{}", fields.render())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_error_is_unhealthy_and_shown() {
        let status = GetStatusResponse { store_error: "the disk is full".into(), ..Default::default() };
        assert!(!is_healthy(&status));
        assert!(render(&status).contains("the disk is full"));
    }
}
