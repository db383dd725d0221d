//! What a person may do with each agent's approvals, audit and freezes.
//!
//! That is for the agent's own policy to say. In a fleet each agent publishes its roles through the store, so that any
//! sidecar can apply them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use arc_swap::ArcSwap;
use sayso_core::{
    approval::Approval,
    call::{Person, Role},
    policy::{Policy, Roles, Voter},
    time::Time,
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
    /// False while this could be an executor's sidecar, which has the agent's name and a policy of its own.
    serves_the_agent: Arc<AtomicBool>,
}

impl RoleLookup {
    pub fn new(agent: String, policy: Arc<ArcSwap<Policy>>, is_shared: bool) -> Self {
        Self { agent, policy, is_shared, serves_the_agent: Arc::default() }
    }

    /// This sidecar has shown that it is no executor's, so its policy is the agent's.
    pub fn confirm_as_the_agents(&self) {
        self.serves_the_agent.store(true, Ordering::Relaxed);
    }

    /// Called for each guarded call, whose votes must later be judged by the roles that let it through.
    pub fn publish_for_a_call(&self, txn: &mut Txn) -> Result<(), StoreError> {
        self.confirm_as_the_agents();
        let policy = self.policy.load();
        if !self.is_shared || txn.agent_roles().get(&self.agent) == Some(&policy.roles) {
            return Ok(());
        }
        publish(txn, &self.agent, &policy, None)
    }

    /// Whether this sidecar's policy is known to be the agent's own.
    pub fn serves_the_agent(&self) -> bool {
        !self.is_shared || self.serves_the_agent.load(Ordering::Relaxed)
    }

    /// Whether nothing shows this to be an executor's sidecar, whose policy is its own.
    pub fn could_be_the_agents(&self, published: &AgentRoles) -> bool {
        self.serves_the_agent() || published.get(&self.agent) == Some(&self.policy.load().roles)
    }

    /// Nobody has a role with an agent that has published none.
    pub fn roles(&self, agent: &str, published: &AgentRoles) -> Arc<Roles> {
        if self.is_shared && agent != self.agent {
            return published.get(agent).cloned().unwrap_or_else(|| Arc::new(Roles::nobody()));
        }
        self.policy.load().roles.clone()
    }

    pub fn role(&self, person: &Person, agent: &str, published: &AgentRoles) -> Role {
        self.roles(agent, published).of(Some(person))
    }

    pub fn voter(&self, person: &Person, approval: &Approval, published: &AgentRoles) -> Voter {
        self.roles(&approval.key.agent, published).voter(person)
    }

    pub fn is_admin(&self, person: &Person, agent: &str, published: &AgentRoles) -> bool {
        self.role(person, agent, published) == Role::Admin
    }

    pub fn is_admin_of_all(&self, person: &Person, published: &AgentRoles) -> bool {
        published.keys().chain([&self.agent]).all(|agent| self.is_admin(person, agent, published))
    }
}

fn publish(txn: &mut Txn, agent: &str, policy: &Policy, load_time: Option<Time>) -> Result<(), StoreError> {
    let event = Event {
        agent: agent.to_owned(),
        policy_version: policy.version.clone(),
        message: "this policy's roles are the agent's throughout the fleet".into(),
        ..Event::new(EventKind::Checkpoint)
    };
    txn.put_unjournaled(Record::Agent { name: agent.to_owned(), roles: policy.roles.clone(), load_time }, event)
}

/// Publishes this sidecar's roles when it loads a policy, and again if an older policy displaces them, as an old pod's
/// does during a rollout. So the newest policy that a live sidecar of the agent has loaded prevails.
#[derive(Default)]
pub struct Publisher {
    version: String,
    load_time: Option<Time>,
    has_been_published: bool,
}

impl Publisher {
    pub fn publish_if_due(&mut self, txn: &mut Txn, own: &RoleLookup) -> Result<(), StoreError> {
        let policy = own.policy.load();
        if self.version != policy.version {
            *self = Self { version: policy.version.clone(), load_time: Some(txn.now), has_been_published: false };
        }
        // An executor's policy empowers nobody. One that did before is the agent's, and is taking roles away.
        let has_empowered = txn.has_empowered(policy.roles.empowers_anyone())?;
        let serves_the_agent = own.serves_the_agent();
        let is_due = match txn.agent_roles().get(&own.agent) {
            None => true,
            Some(published) if *published == policy.roles => {
                self.has_been_published = true;
                false
            }
            Some(_) if !self.has_been_published => serves_the_agent || has_empowered,
            Some(_) => serves_the_agent && txn.roles_load_time(&own.agent)? < self.load_time,
        };
        if is_due { publish(txn, &own.agent, &policy, self.load_time) } else { Ok(()) }
    }
}
