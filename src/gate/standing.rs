//! Finding the standing approvals that cover a call, and listing them.

use sayso_core::{approval::Standing, call::limits, policy::Scope};

use super::{ApprovalFilter, Error, Gate, Viewer, full_approval::scope_size, guarded::Guarded};
use crate::{
    audit::Event,
    store::{StoreError, Txn},
};

/// Standing approvals under one rule that hold every phrase of the call's scope between them, if there are any.
pub fn covering(txn: &Txn, call: &Guarded) -> Result<Option<Vec<Standing>>, StoreError> {
    call.guard.offers.iter().find_map(|offer| covering_scope(txn, call, &offer.scope).transpose()).transpose()
}

fn covering_scope(txn: &Txn, call: &Guarded, scope: &Scope) -> Result<Option<Vec<Standing>>, StoreError> {
    let roles = &call.roles.policy.load().roles;
    let set_back = txn.clock_steps()?.set_back;
    let holds = |one: &Standing| {
        one.is_in_force(txn.now, set_back) && one.approver_holds(one.role.max(call.guard.tool_role), roles)
    };
    let mut found = Vec::<Standing>::new();
    for phrase in &scope.phrases {
        if found.iter().any(|one| one.scope.phrases.contains(phrase)) {
            continue;
        }
        match txn.covering(&call.key, scope, phrase).find(|one| one.as_ref().map_or(true, holds)) {
            Some(one) => found.push(one?),
            None => return Ok(None),
        }
    }
    Ok(Some(found))
}

/// A check's event, with the approvals and the rule that cover its call.
pub fn covered(event: Event, standing: &[Standing]) -> Event {
    let standing_ids = standing.iter().map(|one| one.id.clone()).collect();
    let Some(first) = standing.first() else { return event };
    Event { approval_id: first.id.clone(), rule: first.scope.rule.clone(), standing_ids, ..event }
}

impl Gate {
    /// A page of those in force whose ids come after `after`, and the id to go on from, if there are more.
    pub async fn list_standing(
        &self,
        viewer: Viewer,
        filter: ApprovalFilter,
        (after, most): (String, usize),
    ) -> Result<(Vec<Standing>, Option<String>), Error> {
        if !after.is_empty() && !after.starts_with("ap_") {
            return Err(Error::BadPageToken);
        }
        // Whoever revokes what they are shown must be shown all of it, so this asks the authority.
        let page = self.store.transact(move |txn| {
            let set_back = txn.clock_steps()?.set_back;
            let mut page = Vec::<Standing>::new();
            let mut size = 0;
            for one in txn.all_standing(&after) {
                let one = one?;
                if !(one.is_in_force(txn.now, set_back)
                    && filter.matches_standing(&one)
                    && viewer.sees_standing(&one, txn.agent_roles()))
                {
                    continue;
                }
                size += scope_size(&one.scope) + 5 * limits::NAME.0;
                if let Some(last) = page.last().filter(|_| page.len() == most || size > limits::RESPONSE) {
                    let next = last.id.clone();
                    return Ok((page, Some(next)));
                }
                page.push(Standing { expire_time: one.deadline(set_back), ..one });
            }
            Ok((page, None))
        });
        Ok(page.await?)
    }
}
