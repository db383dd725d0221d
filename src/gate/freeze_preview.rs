//! What a freeze would match. A mistyped name makes a freeze that is in force and stops nothing.

use std::collections::BTreeSet;

use sayso_core::{
    call::{Role, Subject},
    policy::{Freeze, Target},
};

use super::{Gate, Viewer};
use crate::{audit::Event, proto::PreviewFreezeResponse};

const MOST_TOOLS: usize = 50;

impl Gate {
    /// This sidecar's agent, and those that have used its fleet's database.
    pub fn agents(&self) -> BTreeSet<String> {
        self.store.agent_roles().keys().chain([&self.agent]).cloned().collect()
    }

    /// `calls` are the latest checks of the freeze's agents, if they could be read.
    pub fn preview_freeze(&self, viewer: &Viewer, freeze: &Freeze, calls: Option<&[Event]>) -> PreviewFreezeResponse {
        let mut agents = self.agents();
        agents.retain(|agent| freeze.agent.as_ref().is_none_or(|named| named == agent));
        let unknowns = self.unknowns(viewer, &agents, calls.is_some());
        let calls = calls.unwrap_or_default();

        // An agent chooses the names in its calls, so only those that the policy gave a level count as tools.
        let called = calls.iter().filter_map(|call| Some((&call.tool, call.level? >= freeze.from_level)));
        let policy = self.policy.load();
        let listed = policy.catalog.by_name().into_iter().filter(|_| agents.contains(&self.agent));
        // What a call does can raise it above its tool's level.
        let listed = listed.map(|(name, tool)| (name, tool.level >= freeze.from_level || tool.content.is_some()));
        let named: Vec<_> = listed.chain(called).filter(|(name, _)| freeze.matches_tool(name)).collect();
        let tools: BTreeSet<_> = named.iter().filter(|(_, is_stopped)| *is_stopped).map(|(name, _)| *name).collect();

        let mut warnings = Vec::new();
        if agents.is_empty() {
            warnings.push(format!("No agent of that name is known. This sidecar's is {}.", self.agent));
        } else {
            if freeze.tool.is_some() && named.is_empty() {
                warnings.push("No known tool matches. Letter case counts, and * stands for any text.".into());
            } else if freeze.tool.is_some() && tools.is_empty() {
                warnings.push(format!("The known tools that match are all below the level {}.", freeze.from_level));
            }
            if freeze.requester.as_ref().is_some_and(|requester| !self.knows(requester, &agents, calls)) {
                warnings.push("No role names that requester, and none of the latest calls is theirs.".into());
            }
        }
        PreviewFreezeResponse {
            tool_count: tools.len() as u32,
            tools: tools.into_iter().take(MOST_TOOLS).cloned().collect(),
            agents: agents.into_iter().collect(),
            recent_calls: calls.len() as u32,
            recent_calls_stopped: calls.iter().filter(|call| would_have_stopped(freeze, call)).count() as u32,
            warnings,
            unknowns,
        }
    }

    fn knows(&self, requester: &Subject, agents: &BTreeSet<String>, calls: &[Event]) -> bool {
        let published = self.store.agent_roles();
        let names_them = |agent: &String| {
            self.roles.roles(agent, &published).holders(Role::Viewer).any(|holder| holder == requester)
        };
        calls.iter().any(|call| call.requester == requester.as_str()) || agents.iter().any(names_them)
    }

    fn unknowns(&self, viewer: &Viewer, agents: &BTreeSet<String>, has_calls: bool) -> Vec<String> {
        let published = self.store.agent_roles();
        let gaps = [
            (!has_calls, "The latest calls could not be read in time."),
            (
                agents.iter().any(|agent| *agent != self.agent),
                "This sidecar lacks other agents' policies, and knows their tools only from their latest calls.",
            ),
            (
                agents.iter().any(|agent| !viewer.reads_audit_of(agent, &published)),
                "The calls of agents whose admin you are not are left out.",
            ),
            (
                agents.is_empty() && self.roles.is_shared,
                "An agent is known only once one of its sidecars has reached the database.",
            ),
        ];
        gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.into()).collect()
    }
}

fn would_have_stopped(freeze: &Freeze, call: &Event) -> bool {
    let requester = Subject::new(&call.requester);
    let target = |level| Target { agent: &call.agent, requester: requester.as_ref(), tool: &call.tool, level };
    call.level.is_some_and(|level| freeze.stops(&target(level)))
}
