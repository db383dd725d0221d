//! What a person may do with each agent's approvals, audit and freezes.
//!
//! That is for the agent's own policy to say. In a fleet each agent publishes its roles through the store, so that any
//! sidecar can apply them.

use std::sync::Arc;

use arc_swap::ArcSwap;
use sayso_core::{
    approval::{Approval, Voter},
    call::{Person, Role},
    policy::{Policy, Roles},
};

use crate::{
    audit::Event,
    proto::EventKind,
    store::{AgentRoles, Record, StoreError, Txn},
};

/// Finds an agent's roles: in this sidecar's policy, or among the `published` ones.
#[derive(Clone)]
pub struct RoleLookup {
    pub agent: String,
    pub policy: Arc<ArcSwap<Policy>>,
    /// False for a lone sidecar, whose policy speaks for whatever it has stored.
    pub is_shared: bool,
}

impl RoleLookup {
    pub fn roles(&self, agent: &str, published: &AgentRoles) -> Option<Arc<Roles>> {
        if self.is_shared && agent != self.agent {
            return published.get(agent).cloned();
        }
        Some(self.policy.load().roles.clone())
    }

    /// Nobody has a role with an agent that has published none.
    pub fn role(&self, person: &Person, agent: &str, published: &AgentRoles) -> Role {
        self.roles(agent, published).map_or(Role::None, |roles| roles.of(Some(person)))
    }

    pub fn voter(&self, person: &Person, approval: &Approval, published: &AgentRoles) -> Voter {
        Voter { subject: person.subject.clone(), role: self.role(person, &approval.key.agent, published) }
    }

    pub fn is_admin(&self, person: &Person, agent: &str, published: &AgentRoles) -> bool {
        self.role(person, agent, published) == Role::Admin
    }

    pub fn is_admin_of_all(&self, person: &Person, published: &AgentRoles) -> bool {
        published.keys().chain([&self.agent]).all(|agent| self.is_admin(person, agent, published))
    }
}

/// Makes these the agent's roles for the whole fleet. A sidecar does so whenever it holds or allows a call, which shows
/// that its policy is the one that the agent works under.
pub fn publish(txn: &mut Txn, agent: &str, policy: &Policy) -> Result<(), StoreError> {
    if txn.agent_roles().get(agent) == Some(&policy.roles) {
        return Ok(());
    }
    let event = Event {
        agent: agent.to_owned(),
        policy_version: policy.version.clone(),
        message: "this policy's roles are the agent's throughout the fleet".into(),
        ..Event::new(EventKind::Checkpoint)
    };
    txn.put_unjournaled(Record::Agent { name: agent.to_owned(), roles: policy.roles.clone() }, event)
}

/// Publishes each policy once when it is loaded, so that replicas with different policies do not take turns for ever.
#[derive(Default)]
pub struct Publisher {
    /// The version that needs no more publishing.
    done: String,
    /// An executor's sidecar has the agent's name and a policy that empowers nobody, which is not the agent's.
    has_empowered: bool,
}

impl Publisher {
    pub fn publish_if_new(&mut self, txn: &mut Txn, agent: &str, policy: &Policy) -> Result<(), StoreError> {
        self.has_empowered |= policy.roles.empowers_anyone();
        match txn.agent_roles().get(agent) {
            Some(_) if self.done == policy.version => Ok(()),
            Some(published) if *published == policy.roles || !self.has_empowered => {
                self.done.clone_from(&policy.version);
                Ok(())
            }
            _ => publish(txn, agent, policy),
        }
    }
}
