//! What one person can do about an open approval, so that a card offers nothing that would be refused or ignored.

use sayso_core::{
    approval::{Approval, ApprovalState, Ballot, Choice},
    call::Person,
    policy::Roles,
    time::Span,
};

use super::{Gate, wording};

pub struct Permissions {
    /// The error is a sentence for the person.
    pub approve: Result<(), String>,
    pub stand: bool,
    pub reject: bool,
}

impl Gate {
    /// Tries each answer on a copy, so the rules are those that a real answer meets.
    pub fn permissions(&self, person: &Person, approval: &Approval) -> Permissions {
        let roles = &self.roles.roles(&approval.key.agent, &self.store.agent_roles());
        // Any moment within its time will do: a card shows the deadline by itself.
        let now = approval.create_time;
        let ballot = Ballot { person, roles, message: String::new(), now, send_time: None };
        let mut approved = approval.clone();
        let stand =
            approved.approve(&ballot).and_then(|_| approved.stand(&person.subject, roles, Span::zero(), None, now));
        Permissions {
            approve: is_needed(person, approval, roles),
            stand: stand.is_ok(),
            reject: approval.clone().reject(&ballot).is_ok(),
        }
    }
}

fn is_needed(person: &Person, approval: &Approval, roles: &Roles) -> Result<(), String> {
    let voter = roles.voter(person);
    let counts = approval.may_approve(&voter);
    if counts.is_ok() && approval.is_helped_by(&voter, roles) {
        return Ok(());
    }
    Err(match counts {
        _ if approval.has_voted(&person.subject, Choice::Approve) => "You have approved it.".into(),
        _ if approval.state == ApprovalState::Approved => "It has all the approvals that it needs.".into(),
        Err(reason) => wording::refused(reason, Some(approval)),
        Ok(()) => format!("Your vote is not needed: it waits only for {}.", approval.waiting_for(roles).join(", and ")),
    })
}
