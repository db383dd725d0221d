//! What a sidecar says of itself, and of its fleet.

use std::fs;

use tonic::Status;

use super::Sidecar;
use crate::{
    gate::Gate,
    identity::{Caller, Kind, Tokens},
    proto as pb,
    system::clock,
};

/// Its row among the fleet's.
pub fn own(gate: &Gate, tokens: &Tokens) -> pb::SidecarStatus {
    pb::SidecarStatus {
        sidecar: gate.journal.chain().into(),
        agent: gate.agent.clone(),
        host: fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into(),
        version: env!("CARGO_PKG_VERSION").into(),
        policy_version: gate.policy.load().version.clone(),
        policy_refused: !gate.policy_error.load().is_empty(),
        executor: tokens.has(&Kind::Executor),
        ..Default::default()
    }
}

impl Sidecar {
    pub(super) async fn status(&self, caller: &Caller, with_fleet: bool) -> Result<pb::GetStatusResponse, Status> {
        let gate = &self.gate;
        let viewer = gate.viewer(caller);
        let may_see = |agent: &String| viewer.reads_audit_of(agent, &gate.store.agent_roles());
        let fault = gate.store.fault();
        let mut sidecars = match &self.shipper {
            Some(shipper) if with_fleet && fault.is_none() => shipper.sidecars().await?,
            _ => Vec::new(),
        };
        sidecars.retain(|sidecar| may_see(&sidecar.agent));
        let disk = rustix::fs::statvfs(gate.journal.dir()).ok();
        Ok(pb::GetStatusResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            sidecar: gate.journal.chain().into(),
            agent: gate.agent.clone(),
            agents: gate.agents().into_iter().filter(may_see).collect(),
            policy_version: gate.policy.load().version.clone(),
            policy_error: gate.policy_error.load().to_string(),
            store_reachable: fault.is_none() && gate.store.health.has_been_current(),
            replica_age: gate.store.health.replica_age().try_into().ok(),
            store_error: fault.map(|error| error.to_string()).unwrap_or_default(),
            sidecars,
            time: Some(pb::timestamp(clock::now())),
            store_time: Some(pb::timestamp(gate.store.clock().read().now)),
            free_bytes: disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)),
        })
    }
}
