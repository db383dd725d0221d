//! `sayso status`: whether the policy on disk is in force and the store is working, and how the fleet stands.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{
    Exit,
    connection::{Connection, Credential},
    display::{self, BAD, Fields, GOOD, WAITING, escape, json, output, paint, table},
};
use crate::proto::{self, GetStatusRequest, GetStatusResponse, SidecarStatus};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Admin).await?;
    let status = client.call(client.admin().get_status(GetStatusRequest { fleet: true })).await?;
    output::print(&if json { json::line(&status)? } else { render(&status) + &render_fleet(&status) })?;
    Ok(if is_healthy(&status) { Exit::Ok } else { Exit::Refused })
}

/// What is amiss among the sidecars, each with what to do about it.
pub fn fleet_problems(sidecars: &[SidecarStatus]) -> Vec<(String, &'static str)> {
    let mut problems = Vec::new();
    let (silent, live): (Vec<_>, Vec<_>) = sidecars.iter().partition(|one| one.silent);
    let refusing: Vec<_> = live.iter().copied().filter(|one| one.policy_refused).collect();
    for (state, found, fix) in
        [("silent", silent, "See whether the pod is alive."), ("policy refused", refusing, "The log says why.")]
    {
        let Some(SidecarStatus { sidecar, agent, host, .. }) = found.first() else { continue };
        let more = if found.len() > 1 { format!(", and {} more", found.len() - 1) } else { String::new() };
        problems.push((format!("{state}: the sidecar {sidecar} of {agent} on {host}{more}"), fix));
    }
    let mut policies = BTreeMap::<_, BTreeSet<_>>::new();
    for one in &live {
        policies.entry((&one.agent, one.executor)).or_default().insert(&one.policy_version);
    }
    for ((agent, _), versions) in policies.into_iter().filter(|(_, versions)| versions.len() > 1) {
        let what = format!("the sidecars of {agent} run {} different policies", versions.len());
        problems.push((what, "Unless a change is rolling out, give them the same files."));
    }
    if live.iter().map(|one| &one.version).collect::<BTreeSet<_>>().len() > 1 {
        problems.push(("the sidecars run different versions of Sayso".into(), "Finish the upgrade."));
    }
    problems
}

fn render_fleet(status: &GetStatusResponse) -> String {
    if status.sidecars.is_empty() {
        return String::new();
    }
    let row = |one: &SidecarStatus| {
        let times = status.store_time.and_then(proto::time).zip(one.contact_time.and_then(proto::time));
        let age = times.map(|(now, then)| display::duration(display::time_until(now, then))).unwrap_or_default();
        let [agent, host, sidecar, version, policy] =
            [&one.agent, &one.host, &one.sidecar, &one.version, &one.policy_version].map(|text| escape::word(text));
        [agent, host, sidecar, version, policy, format!("{age} ago")]
    };
    let mut text = "\n\n".to_owned();
    text += &table(["AGENT", "HOST", "SIDECAR", "VERSION", "POLICY", "CONTACT"], status.sidecars.iter().map(row));
    for (what, fix) in fleet_problems(&status.sidecars) {
        text += &format!("\n{} {}. {fix}", paint(WAITING, "warning:"), escape::text(&what));
    }
    text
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
    fn an_executors_own_policy_is_no_drift_and_many_refusals_are_one_warning() {
        let one =
            |policy: &str, executor| SidecarStatus { policy_version: policy.into(), executor, ..Default::default() };
        assert_eq!([true, false].map(|executor| fleet_problems(&[one("a", false), one("b", executor)]).len()), [0, 1]);
        let refusing = vec![SidecarStatus { policy_refused: true, ..one("a", false) }; 30];
        let [(what, _)] = &fleet_problems(&refusing)[..] else { panic!() };
        assert!(what.ends_with("and 29 more"), "{what}");
    }

    #[test]
    fn a_store_error_is_unhealthy_and_shown() {
        let status = GetStatusResponse { store_error: "the disk is full".into(), ..Default::default() };
        assert!(!is_healthy(&status));
        assert!(render(&status).contains("the disk is full"));
    }
}
