//! Looking at approvals, and withdrawing them.

use sayso_core::{
    approval::{Approval, ApprovalState, Standing},
    call::{Subject, limits},
};

use super::{Error, FullApproval, Gate, Viewer, events};
use crate::{
    proto::EventKind,
    store::{StoreError, View},
};

/// Empty fields match everything.
#[derive(Clone)]
pub struct ApprovalFilter {
    pub approval_id: String,
    pub conversation: String,
    pub conversation_prefix: String,
    pub requester: Option<Subject>,
    pub agent: String,
}

impl ApprovalFilter {
    pub(super) fn matches(&self, approval: &Approval) -> bool {
        let key = &approval.key;
        self.matches_parts(&approval.id, &key.agent, &key.requester, &key.conversation)
    }

    pub(super) fn matches_standing(&self, standing: &Standing) -> bool {
        self.matches_parts(&standing.id, &standing.agent, &standing.requester, &standing.conversation)
    }

    fn matches_parts(&self, id: &str, agent: &str, requester: &Subject, conversation: &str) -> bool {
        let fields = [(&self.approval_id, id), (&self.conversation, conversation), (&self.agent, agent)];
        fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && conversation.starts_with(&self.conversation_prefix)
            && self.requester.as_ref().is_none_or(|wanted| wanted == requester)
    }
}

impl Gate {
    /// Asks the authority while it can, and otherwise the replica.
    pub async fn get(&self, viewer: Viewer, id: String) -> Result<FullApproval, Error> {
        let find = move |view: &View, load: fn(&View, Approval) -> Result<FullApproval, StoreError>| {
            let shown = |approval| match viewer.sees(&approval, view.agent_roles()) {
                true => load(view, approval).map(Ok),
                false => Ok(Err(viewer.why_hidden(&approval, view.agent_roles()))),
            };
            view.approval(&id)?.map(shown).transpose()
        };
        let find_again = find.clone();
        let found = match self.store.transact(move |txn| find(txn, FullApproval::load)).await {
            Ok(found) => found,
            Err(error) => {
                Some(self.store.read(move |view| find_again(view, FullApproval::load_or_abridge)).await?.ok_or(error)?)
            }
        };
        found.unwrap_or(Err(Error::NotFound("approval")))
    }

    /// A page of the approvals after the place `after`, and the place to go on from, if there are more.
    pub async fn list(
        &self,
        viewer: Viewer,
        filter: ApprovalFilter,
        states: Vec<ApprovalState>,
        (after, most): (String, usize),
    ) -> Result<(Vec<FullApproval>, Option<String>), Error> {
        if !after.is_empty() && !View::is_place(&after) {
            return Err(Error::BadPageToken);
        }
        let page = self.store.read(move |view| {
            let open_only =
                states.iter().all(|state| matches!(state, ApprovalState::Pending | ApprovalState::Approved));
            let is_wanted = |approval: &Approval| {
                let in_state = if states.is_empty() { approval.is_open() } else { states.contains(&approval.state) };
                in_state && filter.matches(approval) && viewer.sees(approval, view.agent_roles())
            };
            // One more than a page shows whether there is another.
            let all: Box<dyn Iterator<Item = _>> =
                if open_only { Box::new(view.open_approvals(&after)) } else { Box::new(view.all_approvals(&after)) };
            let wanted = all.filter(|next| next.as_ref().map_or(true, is_wanted));
            let wanted = wanted.take(most + 1).collect::<Result<Vec<_>, _>>()?;
            view.prefetch(&wanted).ok();
            let mut page = Vec::<FullApproval>::new();
            let mut size = 0;
            for approval in wanted {
                let shown = FullApproval::load_or_abridge(view, approval)?;
                size += shown.wire_size();
                if let Some(last) = page.last().filter(|_| page.len() == most || size > limits::RESPONSE) {
                    let next = View::place(&last.approval);
                    return Ok((page, Some(next)));
                }
                page.push(shown);
            }
            Ok((page, None))
        });
        Ok(page.await?)
    }

    pub async fn cancel(&self, id: String) -> Result<FullApproval, Error> {
        let viewer = Viewer::Agent(self.agent.clone());
        let cancelled = self.store.transact(move |txn| {
            let Some(mut approval) = txn.approval(&id)?.filter(|approval| viewer.sees(approval, txn.agent_roles()))
            else {
                return Ok(None);
            };
            if approval.cancel(txn.now) {
                txn.save(&approval, events::about(&approval, EventKind::ApprovalCancelled))?;
            }
            FullApproval::load(txn, approval).map(Some)
        });
        cancelled.await?.ok_or(Error::NotFound("approval"))
    }
}
