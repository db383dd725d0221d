//! The checks that ask the sidecar: its credentials, policy, database, clocks and disk.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use chrono::Utc;
use sayso_core::policy::Policy;

use super::{Check, Finding};
use crate::{
    cli::{
        connection::{Connection, Credential},
        status::fleet_problems,
    },
    proto::{self, GetStatusRequest, GetStatusResponse, ListApprovalsRequest},
};

/// More than this shortens or lengthens the life of tokens, and misplaces typed replies.
const MOST_SKEW_SECONDS: i64 = 5;
/// With less, a few large calls would fill the disk.
const LEAST_FREE: u64 = 256 << 20;

pub async fn check(connection: &Connection, policy: Option<&Policy>) -> Vec<Finding> {
    let status = async {
        let client = connection.open(Credential::Admin).await?;
        anyhow::Ok(client.call(client.admin().get_status(GetStatusRequest { fleet: true })).await?)
    };
    let status = match status.await {
        Ok(status) => status,
        Err(error) => {
            let fix = "Start it with `sayso serve`, or pass its --address and an admin's --token-file.";
            let skipped =
                ["credentials", "database", "clock", "disk"].map(|name| Check(name).skipped("it needs the sidecar"));
            return [Check("sidecar").fault(format!("{error:#}"), fix)].into_iter().chain(skipped).collect();
        }
    };
    let mut findings = vec![in_force(&status, policy), credentials(connection).await];
    findings.extend(database(&status));
    findings.extend([clock(&status), disk(&status, policy)]);
    findings
}

fn in_force(status: &GetStatusResponse, policy: Option<&Policy>) -> Finding {
    let check = Check("sidecar");
    let GetStatusResponse { version, agent, policy_version, policy_error, .. } = status;
    if !policy_error.is_empty() {
        check.fault(format!("it has refused its policy: {policy_error}"), "Mend that. The last good one is in force.")
    } else if policy.is_some_and(|policy| policy.version != *policy_version) {
        let fix = "Pass the --policy that it was started with, or give it this one.";
        check.warning(format!("it runs another policy, of version {policy_version}"), fix)
    } else {
        check.ok(format!("version {version}, for the agent {agent}"))
    }
}

async fn credentials(connection: &Connection) -> Finding {
    let check = Check("credentials");
    let state = connection.state_dir.resolve().ok().filter(|_| !connection.has_token_file());
    let Some(state) = state else { return check.ok("the given token is an admin's") };
    let files = fs::read_dir(state.tokens()).into_iter().flatten().flatten().map(|entry| entry.path());
    let lets_others = |path: &Path, bit| fs::metadata(path).is_ok_and(|found| found.permissions().mode() & bit != 0);
    let is_open = |path: &PathBuf| {
        let real = path.canonicalize().unwrap_or_default();
        lets_others(&real, 0o004) && real.ancestors().skip(1).all(|folder| lets_others(folder, 0o001))
    };
    if let Some(path) = files.chain([state.signing_key()]).find(is_open) {
        return check.fault(format!("any user may read {}", path.display()), "Replace it, with a file of mode 0600.");
    }
    for credential in [Credential::Agent, Credential::Approver] {
        let listed = async {
            let client = connection.open(credential).await?;
            let request = ListApprovalsRequest { page_size: 1, ..Default::default() };
            anyhow::Ok(client.call(client.approvals().list_approvals(request)).await?)
        };
        if let Err(error) = listed.await {
            let fix = "Put a token in that file, unless you have removed it on purpose.";
            return check.warning(format!("{} does not work: {error:#}", credential.file_name()), fix);
        }
    }
    check.ok("the agent, an approver and an admin are each let in")
}

fn database(status: &GetStatusResponse) -> Vec<Finding> {
    let check = Check("database");
    if !status.store_error.is_empty() {
        let fix = "Until that is mended, only reads are allowed. Try the sidecar's --store with psql, from its host.";
        return vec![check.fault(status.store_error.clone(), fix)];
    }
    let summary = match status.sidecars.len() {
        0 => check.ok("the store works"),
        count => check.ok(format!("it answers, and knows of {count} sidecar{}", if count == 1 { "" } else { "s" })),
    };
    let problems = fleet_problems(&status.sidecars).into_iter().map(|(what, fix)| Check("fleet").warning(what, fix));
    [summary].into_iter().chain(problems).collect()
}

fn clock(status: &GetStatusResponse) -> Finding {
    let check = Check("clock");
    let Some((sidecar, store)) = status.time.and_then(proto::time).zip(status.store_time.and_then(proto::time)) else {
        return check.skipped("this sidecar is too old to say");
    };
    let skews = [("this machine's", Utc::now()), ("the store's", store)]
        .map(|(whose, time)| (whose, (time - sidecar).num_seconds().abs()));
    match skews.into_iter().find(|(_, skew)| *skew > MOST_SKEW_SECONDS) {
        Some((whose, skew)) => {
            check.fault(format!("the sidecar's is {skew} s from {whose}"), "Have both keep time by NTP.")
        }
        None => check.ok("this machine, the sidecar and its store agree"),
    }
}

fn disk(status: &GetStatusResponse, policy: Option<&Policy>) -> Finding {
    let check = Check("disk");
    let Some(free) = status.free_bytes else { return check.skipped("the sidecar did not say") };
    let detail = format!("{} is free for the state folder", ByteSize(free));
    match policy.map(|policy| policy.retention.max_size) {
        _ if free < LEAST_FREE => check.fault(detail, "Make room. On a full disk, every call is refused."),
        Some(most) if free < most => check.warning(
            detail,
            format!("The audit may grow to {}. Make room, or lower `audit.max_size`.", ByteSize(most)),
        ),
        _ => check.ok(detail),
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::{super::State, *};

    #[test]
    fn a_wrong_clock_and_a_full_disk_are_faults() {
        let at = |seconds| Some(proto::timestamp(Utc::now() + TimeDelta::seconds(seconds)));
        let is_ok = |(time, store)| {
            clock(&GetStatusResponse { time: at(time), store_time: at(store), ..Default::default() }).state == State::Ok
        };
        assert_eq!([(0, 0), (0, -600), (600, 600)].map(is_ok), [true, false, false]);
        let is_ok =
            |free| disk(&GetStatusResponse { free_bytes: Some(free), ..Default::default() }, None).state == State::Ok;
        assert_eq!([LEAST_FREE, LEAST_FREE - 1].map(is_ok), [true, false]);
    }
}
