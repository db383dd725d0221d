//! What a caller may see of the approvals, the audit and the freezes.

use std::sync::Arc;

use sayso_core::{
    approval::{Approval, Standing},
    call::{Person, Role},
    policy::Freeze,
};

use super::{Error, Gate, roles::RoleLookup, wording};
use crate::{
    audit::{Event, Rights},
    identity::{Caller, Kind},
    store::AgentRoles,
};

#[derive(Clone)]
pub enum Viewer {
    Agent(String),
    /// Sees the approvals that they raised or may approve and, unless this is only their inbox, all that belongs to
    /// the agents whose admin they are.
    Person {
        person: Arc<Person>,
        inbox_only: bool,
        roles: RoleLookup,
    },
    Everyone,
}

impl Viewer {
    pub(super) fn sees(&self, approval: &Approval, published: &AgentRoles) -> bool {
        match self {
            Self::Agent(name) => approval.key.agent == *name,
            Self::Person { person, inbox_only, roles } => {
                let voter = roles.voter(person, approval, published);
                approval.concerns(&voter) || (voter.role == Role::Admin && !inbox_only)
            }
            Self::Everyone => true,
        }
    }

    /// To an agent, an approval that it may not see is unknown. A person has followed a link to it, and is told why
    /// they get no further, but nothing of the call.
    pub(super) fn why_hidden(&self, approval: &Approval, published: &AgentRoles) -> Error {
        let Self::Person { person, roles, .. } = self else { return Error::NotFound("approval") };
        let voter = roles.voter(person, approval, published);
        Error::Hidden(wording::hidden(approval.may_approve(&voter).err(), voter.role))
    }

    pub(super) fn sees_standing(&self, standing: &Standing, published: &AgentRoles) -> bool {
        match self {
            Self::Agent(_) => false,
            Self::Person { person, inbox_only, roles } => {
                standing.concerns(&person.subject)
                    || (!inbox_only && roles.is_admin(person, &standing.agent, published))
            }
            Self::Everyone => true,
        }
    }

    /// For an admin. A freeze concerns the agents that it stops, whichever sidecar made it.
    pub(super) fn sees_freeze(&self, freeze: &Freeze, published: &AgentRoles) -> bool {
        let Self::Person { person, roles, .. } = self else { return true };
        freeze.author.as_ref() == Some(&person.subject)
            || freeze.agent.as_ref().is_none_or(|agent| roles.is_admin(person, agent, published))
    }

    /// For an admin.
    pub fn reads_audit_of(&self, agent: &str, published: &AgentRoles) -> bool {
        let Self::Person { person, roles, .. } = self else { return true };
        roles.is_admin(person, agent, published)
    }

    /// For an admin. Events that belong to no agent, such as signatures, are for all.
    fn sees_event(&self, event: &Event, published: &AgentRoles) -> bool {
        match &event.freeze {
            Some(freeze) => self.sees_freeze(freeze, published),
            None => event.agent.is_empty() || self.reads_audit_of(&event.agent, published),
        }
    }

    /// For an admin.
    pub(super) fn may_thaw(&self, freeze: &Freeze, published: &AgentRoles) -> bool {
        let Self::Person { person, roles, .. } = self else { return true };
        match &freeze.agent {
            Some(agent) => roles.is_admin(person, agent, published),
            None => freeze.author.as_ref() == Some(&person.subject) || roles.is_admin_of_all(person, published),
        }
    }
}

impl Gate {
    pub fn viewer(&self, caller: &Caller) -> Viewer {
        match &caller.kind {
            Kind::Agent | Kind::Executor => Viewer::Agent(self.agent.clone()),
            Kind::Approver | Kind::Admin => Viewer::Everyone,
            Kind::Person(person) | Kind::Inbox(person) => Viewer::Person {
                person: person.clone(),
                inbox_only: matches!(caller.kind, Kind::Inbox(_)),
                roles: self.roles.clone(),
            },
        }
    }

    /// A person's role in this sidecar's own policy.
    pub fn role(&self, caller: &Caller) -> Option<Role> {
        caller.person().map(|person| self.policy.load().roles.of(Some(person)))
    }

    /// Says which events an admin may read, by their roles at that moment.
    pub fn audit_rights(self: &Arc<Self>, caller: &Caller) -> Rights {
        let viewer = self.viewer(caller);
        let gate = self.clone();
        Arc::new(move |event| viewer.sees_event(event, &gate.store.agent_roles()))
    }
}
