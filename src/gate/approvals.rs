//! Looking at approvals, and withdrawing them.

use prost::Message;
use sayso_core::{
    approval::{Approval, ApprovalState, Standing},
    call::{Subject, limits},
    policy::Scope,
};

use super::{Error, Gate, Viewer, events};
use crate::{
    proto::{self as pb, EventKind},
    store::{Payload, StoreError, View},
};

/// An approval with its arguments.
pub struct FullApproval {
    pub approval: Approval,
    pub payload: Payload,
    /// Where a person has changed the call, its new arguments, for as long as they are kept whole.
    pub changed_args_json: String,
}

impl FullApproval {
    /// How many bytes of names an approval gives of those who may answer it.
    pub const MAY_ANSWER_BYTES: usize = 4096;

    pub(super) fn new(approval: Approval, payload: Payload) -> Self {
        Self { approval, payload, changed_args_json: String::new() }
    }

    pub(super) fn load(view: &View, approval: Approval) -> Result<Self, StoreError> {
        let payload = view.payload(&approval)?;
        // Only its own agent is told the new arguments: the newest, and none that have run or been refused.
        let mut newest = None;
        let mut next = approval.changed_to_id.clone().filter(|_| view.is_own(&approval));
        while let Some(id) = next {
            newest = view.approval(&id)?;
            next = newest.as_ref().and_then(|changed| changed.changed_to_id.clone());
        }
        let newest = newest.filter(|changed| changed.is_open() || changed.state == ApprovalState::Expired);
        let changed = newest.map(|changed| view.payload(&changed)).transpose()?.filter(|changed| !changed.abridged);
        Ok(Self { approval, payload, changed_args_json: changed.unwrap_or_default().args_json })
    }

    fn abridged(approval: Approval) -> Self {
        Self::new(approval, Payload { abridged: true, ..Payload::default() })
    }

    /// A closed approval, or another agent's, is abridged while its payload is out of reach.
    pub(super) fn load_or_abridge(view: &View, approval: Approval) -> Result<Self, StoreError> {
        match Self::load(view, approval.clone()) {
            Err(_) if !(view.is_own(&approval) && approval.is_open()) => {}
            loaded => return loaded,
        }
        Ok(match view.payload(&approval) {
            Ok(payload) => Self::new(approval, payload),
            Err(_) => Self::abridged(approval),
        })
    }

    /// As many as fit one message. Those that would not fit whole are abridged.
    pub(super) fn load_all(view: &View, approvals: Vec<Approval>) -> Result<Vec<Self>, StoreError> {
        let mut all = Vec::new();
        let mut size = 0;
        let mut has_room = true;
        view.prefetch(&approvals)?;
        for approval in approvals {
            let mut shown = Self::abridged(approval);
            if has_room {
                let whole = Self::load(view, shown.approval.clone())?;
                has_room = all.is_empty() || size + whole.wire_size() <= limits::APPROVAL.0;
                shown = if has_room { whole } else { shown };
            }
            size += shown.wire_size();
            if size > limits::RESPONSE && !all.is_empty() {
                break;
            }
            all.push(shown);
        }
        Ok(all)
    }

    pub(super) fn wire_size(&self) -> usize {
        let Approval { key, votes, earlier_rejection, offer, .. } = &self.approval;
        let votes =
            votes.iter().chain(earlier_rejection).map(|vote| vote.subject.as_str().len() + vote.message.len() + 32);
        let offer = offer.iter().map(|offer| scope_size(&offer.scope));
        let asks_others = key.quorum.parts().next().is_some() || key.quorum.instead.is_some();
        // A quorum's names are given again in what it waits for, and the requester's both there and in who may answer.
        let people = 2 * (pb::Quorum::from(&key.quorum).encoded_len() + key.requester.as_str().len());
        let people = people + if asks_others { 2 * Self::MAY_ANSWER_BYTES } else { 0 };
        // A freeze's note, and why its reader cannot approve it.
        let notes = if self.approval.is_open() { 2 * (limits::NAME.0 + 64) } else { 0 };
        let changed = 2 * self.changed_args_json.len();
        self.payload.wire_size(key) + votes.chain(offer).sum::<usize>() + people + notes + changed
    }
}

/// No less than its size on the wire.
pub(super) fn scope_size(scope: &Scope) -> usize {
    let texts = scope.phrases.iter().map(|phrase| &phrase.text).chain(&scope.tools).chain([&scope.rule]);
    texts.map(|text| text.len() + 4).sum::<usize>() + 32
}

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
