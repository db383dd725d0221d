//! Ending standing approvals: at a person's word, or because the policy no longer bears them out.

use std::sync::Arc;

use sayso_core::{approval::Standing, call::Person};

use super::{ApprovalFilter, Error, Gate, Viewer, events, roles::RoleLookup};
use crate::{
    audit::Event,
    identity::Caller,
    proto::EventKind,
    store::{Record, StoreError, Txn},
};

/// How many one sweep ends, since a freeze may be waiting for the transaction.
const STEP: usize = 128;

pub enum Revocation {
    Ids(Vec<String>),
    All(ApprovalFilter),
}

/// Ends it, unless it has been ended. One that has run out is ended too, so that its last grants are not redeemed.
/// `by` says who did it, and why. Returns whether it was in force.
pub fn end(txn: &mut Txn, standing: Standing, by: &Event) -> Result<bool, StoreError> {
    if standing.end_time.is_some() {
        return Ok(false);
    }
    let was_in_force = standing.is_in_force(txn.now, txn.clock_steps()?.set_back);
    let ended = Standing { end_time: Some(txn.now), ..standing };
    let Event { actor, credential, message, policy_version, .. } = by.clone();
    let event = events::about_standing(&ended, EventKind::StandingApprovalEnded);
    txn.put([Record::Standing(ended)], Event { actor, credential, message, policy_version, ..event })?;
    Ok(was_in_force)
}

pub fn still_matters(txn: &Txn, standing: &Standing) -> Result<bool, StoreError> {
    Ok(standing.still_matters(txn.now, txn.clock_steps()?.set_back))
}

impl Gate {
    /// Returns the ids of those that were in force. `named` is the person for whom a frontend acts.
    pub async fn revoke(
        &self,
        caller: &Caller,
        named: Option<Person>,
        revocation: Revocation,
    ) -> Result<Vec<String>, Error> {
        let mut by = events::by(caller, Event { message: "It was revoked.".into(), ..Event::default() });
        let mut viewer = self.viewer(caller);
        if let (Viewer::Everyone, Some(person)) = (&viewer, named) {
            by.actor = person.subject.to_string();
            viewer = Viewer::Person { person: Arc::new(person), inbox_only: false, roles: self.roles.clone() };
        }
        let revoked = self.store.transact(move |txn| {
            let is_seen = |one: &Standing| viewer.sees_standing(one, txn.agent_roles());
            let mut reached = Vec::new();
            match &revocation {
                Revocation::Ids(ids) => {
                    for id in ids {
                        let Some(one) = txn.standing(id)?.filter(is_seen) else { return Ok(None) };
                        reached.push(one);
                    }
                }
                Revocation::All(filter) => {
                    for one in txn.all_standing("") {
                        let one = one?;
                        if is_seen(&one) && filter.matches_standing(&one) && still_matters(txn, &one)? {
                            reached.push(one);
                        }
                    }
                }
            }
            let mut ids = Vec::new();
            for one in reached {
                let id = one.id.clone();
                ids.extend(end(txn, one, &by)?.then_some(id));
            }
            Ok(Some(ids))
        });
        revoked.await?.ok_or(Error::NotFound("standing approval"))
    }
}

/// Ends, for good, those whose rule has changed or whose approver has lost the role. Each check looks at both for
/// itself; without this, they would stand again if the policy were changed back.
#[derive(Default)]
pub struct Sweeper {
    /// The policy under which a sweep has found nothing left to end.
    swept_version: String,
}

impl Sweeper {
    pub fn end_outdated(&mut self, txn: &mut Txn, own: &RoleLookup) -> Result<(), StoreError> {
        let policy = own.policy.load();
        if self.swept_version == policy.version || !own.serves_the_agent() {
            return Ok(());
        }
        let mut outdated = Vec::new();
        for one in txn.all_standing("") {
            let one = one?;
            if (own.is_shared && one.agent != own.agent) || !still_matters(txn, &one)? {
                continue;
            }
            if !policy.rules.remembers(&one.scope.rule, &one.scope.rule_digest) {
                outdated.push((one, "Its rule has changed."));
            } else if !one.approver_holds(one.role, &policy.roles) {
                outdated.push((one, "Its approver has lost the role."));
            }
        }
        if outdated.is_empty() {
            self.swept_version.clone_from(&policy.version);
        }
        for (one, why) in outdated.into_iter().take(STEP) {
            end(txn, one, &Event { message: why.into(), policy_version: policy.version.clone(), ..Event::default() })?;
        }
        Ok(())
    }
}
