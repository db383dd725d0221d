//! Puts an audited call to a policy again.

use sayso_core::{
    call::{Json, MASK, Person, Subject},
    policy::{Decision, Handling, Marks, Policy, Question, Ruling},
};

use super::Gate;
use crate::proto::{self, AuditEvent, EventKind, ReplayedCall};

impl Gate {
    /// Which new rules could spare a held call its question. Only the agent's own policy can say.
    pub fn replay(&self, event: &AuditEvent) -> Option<ReplayedCall> {
        let is_own = event.agent == self.agent && self.roles.could_be_the_agents(&self.store.agent_roles());
        if event.kind() != EventKind::ApprovalRequested || !is_own {
            return None;
        }
        let policy = self.policy.load_full();
        let marks = Marks::default();
        let decision =
            is_whole(event).and_then(|()| decide_again(&policy, event, &marks)).ok().map(|ruling| ruling.decision);
        // One event does not say which marks were set.
        match decision.filter(|_| marks.lookups().is_empty()) {
            Some(Decision::Guard(guard)) if matches!(guard.handling, Handling::Approval) => Some(ReplayedCall {
                may_run_unattended: guard.may_run_unattended,
                may_stand: guard.may_stand && guard.offers.is_empty(),
            }),
            Some(_) => Some(ReplayedCall::default()),
            // The event says this much of the policy that judged it.
            None if event.policy_version == policy.version => Some(ReplayedCall {
                may_run_unattended: false,
                may_stand: event.may_stand && event.remember_rule.is_empty(),
            }),
            None => None,
        }
    }
}

/// Whether the event holds enough of its call to judge it, and if not, why.
pub fn is_whole(event: &AuditEvent) -> Result<(), &'static str> {
    if event.args_hash.is_empty() {
        Err("its arguments were redacted")
    } else if event.labels.values().any(|value| value.contains(MASK)) {
        Err("its labels were redacted")
    } else if event.args_truncated {
        Err("its arguments were cut")
    } else {
        Ok(())
    }
}

/// What the policy alone decides about as much of the call as the event holds.
pub fn decide_again(policy: &Policy, event: &AuditEvent, marks: &Marks) -> Result<Ruling, &'static str> {
    let args_json = if event.args_truncated { "{}" } else { &event.args_json };
    let args = Json::parse_args(args_json).map_err(|_| "its arguments were cut")?;
    let inputs = event.inputs.clone().unwrap_or_default();
    let groups = inputs.requester_groups.iter().filter_map(|group| Subject::new(group)).collect();
    let person =
        Subject::new(&event.requester).map(|subject| Person { subject, groups, verified: event.requester_verified });
    let declared = inputs.declared();
    let resolved = inputs.resolved.clone().and_then(|resolved| resolved.try_into().ok());
    let question = Question {
        agent: &event.agent,
        conversation: &event.conversation,
        marks,
        tool: &event.tool,
        args: &args,
        labels: &event.labels,
        resolved: resolved.as_ref(),
        agent_path: event.context.as_ref().map_or(&[], |context| &context.agent_path),
        declared: &declared,
        autonomy_cap: inputs.autonomy_cap().to_core(),
        requester: Ok(person.as_ref()),
        resumes: inputs.named_approval,
        freezes: &[],
        now: event.time.and_then(proto::time).unwrap_or_default(),
    };
    Ok(policy.decide(&question))
}
